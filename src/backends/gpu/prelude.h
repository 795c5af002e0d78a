// The dialect in which kernels are written, and the functions that all of them may call.
//
// It is the part of GLSL ES 3.1 that also reads as C++: float, int, uint, bool, vec4, ivec4 and
// uvec2, with no implicit conversions, no swizzles, and an `f` on each float literal. Before this
// text a driver puts its own, which defines:
//
//   FUNCTION, SHARED, INOUT(type)     qualifiers
//   UNROLL, UNROLL_SOME               stand before a loop to unroll, wholly or in part
//   GROUP, THREAD, SYNC               the group, the thread within it, and a barrier for the group
//   COMPARE_AND_SWAP(place, old, new) atomic; gives what was there
//   STORE_BITS(words, i, bits, value) sets item i of those that are 8 or 16 bits wide
//   high_product(uint, uint), pack_halves(float, float), from_half(uint), is_nan
//   true_divide, which rounds rightly, and reciprocal, which need not
//   GLSL's abs, min, max, floor, ceil, trunc, roundEven, inversesqrt and bit casts
//   C's functions from sqrt to erf, with C's ranges and special values, as c_sqrt to c_erf
#pragma once

#include <string_view>

namespace forerun::gpu {

inline constexpr std::string_view common_prelude = R"(
#define INFINITE uintBitsToFloat(0x7f800000u)

// Takes the last coordinate off a row-major index: gives i % extent, and leaves i / extent.
FUNCTION int peel(INOUT(int) i, int extent, int multiplier, int shift) {
  int whole = i;
  i = int((high_product(uint(i), uint(multiplier)) + uint(i)) >> shift);
  return whole - i * extent;
}
FUNCTION int peel(INOUT(int) i, int extent) {
  int rest = i % extent;
  i /= extent;
  return rest;
}
FUNCTION bool within(int i, int extent) { return uint(i) < uint(extent); }

// A finite float stays finite, so that a mask of -1e9 still masks.
FUNCTION float fit_half(float x) {
  return abs(x) > 65504.0f && abs(x) < INFINITE ? (x < 0.0f ? -65504.0f : 65504.0f) : x;
}
FUNCTION uint to_half(float x) { return pack_halves(fit_half(x), 0.0f); }
FUNCTION uvec2 to_halves(vec4 x) {
  return uvec2(pack_halves(fit_half(x.x), fit_half(x.y)), pack_halves(fit_half(x.z), fit_half(x.w)));
}
FUNCTION vec4 from_halves(uvec2 x) {
  return vec4(from_half(x.x), from_half(x.x >> 16), from_half(x.y), from_half(x.y >> 16));
}
FUNCTION uint to_bytes(ivec4 x) {
  return uint((x.x & 255) | ((x.y & 255) << 8) | ((x.z & 255) << 16) | (x.w << 24));
}

FUNCTION float least(float a, float b) { return is_nan(a) ? a : is_nan(b) ? b : min(a, b); }
FUNCTION float greatest(float a, float b) { return is_nan(a) ? a : is_nan(b) ? b : max(a, b); }
FUNCTION int least(int a, int b) { return min(a, b); }
FUNCTION int greatest(int a, int b) { return max(a, b); }
FUNCTION float bounded(float x, float low, float high) {
  return is_nan(x) ? x : min(max(x, low), high);
}
FUNCTION float sigmoid(float x) { return reciprocal(1.0f + c_exp(-x)); }
FUNCTION float round_away(float x) { return trunc(x + (x < 0.0f ? -0.49999997f : 0.49999997f)); }
FUNCTION float modulo(float a, float b) {
  float rest = c_fmod(a, b);
  return rest != 0.0f && (rest < 0.0f) != (b < 0.0f) ? rest + b : rest;
}
FUNCTION int to_int(float x) {
  return is_nan(x) ? 0 : x >= 2147483648.0f ? 2147483647 : int(max(x, -2147483648.0f));
}

// GLSL leaves the division of negative integers open.
FUNCTION uint magnitude(int x) { return x < 0 ? 0u - uint(x) : uint(x); }
FUNCTION int quotient(int a, int b) {
  uint size = b == 0 ? 0u : magnitude(a) / magnitude(b);
  return int((a < 0) != (b < 0) ? 0u - size : size);
}
FUNCTION int leftover(int a, int b) { return b == 0 ? 0 : a - quotient(a, b) * b; }
FUNCTION bool rounds_up(int a, int b) { return leftover(a, b) != 0 && (a < 0) != (b < 0); }
FUNCTION int integer_power(int base, int exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  uint result = 1u, square = uint(base);
  for (uint rest = uint(exponent); rest != 0u; rest >>= 1) {
    if ((rest & 1u) != 0u) result *= square;
    square *= square;
  }
  return int(result);
}
)";

}  // namespace forerun::gpu
