#include "backends/gl/shader.h"

#include <fmt/core.h>

#include <string_view>

#include "backends/gpu/prelude.h"

namespace forerun::gl {
namespace {

constexpr std::string_view dialect = R"(#version 310 es
precision highp float;
precision highp int;
uniform int first_group;
#define FUNCTION
#define SHARED shared
#define INOUT(type) inout type
#define UNROLL
#define UNROLL_SOME
#define GROUP (first_group + int(gl_WorkGroupID.x))
#define THREAD int(gl_LocalInvocationID.x)
#define SYNC memoryBarrierShared(); barrier()
#define COMPARE_AND_SWAP atomicCompSwap
#define STORE_BITS(words, i, bits, value) { \
  int word = i / (32 / bits), shift = i % (32 / bits) * bits; \
  uint mask = ((1u << bits) - 1u) << shift; \
  atomicAnd(words[word], ~mask); \
  atomicOr(words[word], (value << shift) & mask); }

uint high_product(uint a, uint b) { uint high, low; umulExtended(a, b, high, low); return high; }
uint pack_halves(float a, float b) { return packHalf2x16(vec2(a, b)); }
float from_half(uint bits) { return unpackHalf2x16(bits).x; }
// By their bits, as a compiler may take it that there are no such numbers.
bool is_nan(float x) { return (floatBitsToUint(x) & 0x7fffffffu) > 0x7f800000u; }
bool is_finite(float x) { return (floatBitsToUint(x) & 0x7fffffffu) < 0x7f800000u; }
float reciprocal(float x) { return 1.0 / x; }
)";

// GLSL's own functions may be far off near 0, and are undefined outside a narrow domain.
constexpr std::string_view mathematics = R"(
#define NOT_A_NUMBER uintBitsToFloat(0x7fc00000u)
#define UNBOUNDED uintBitsToFloat(0x7f800000u)
float with_sign(float size, float x) { return floatBitsToInt(x) < 0 ? -abs(size) : abs(size); }
float high_half(float x) { return uintBitsToFloat(floatBitsToUint(x) & 0xfffff000u); }
// a - q b, without the rounding of the product, whose factors are cut into halves of 12 bits.
float exact_rest(float a, float q, float b) {
  float q1 = high_half(q), q2 = q - q1, b1 = high_half(b), b2 = b - b1;
  return a - q1 * b1 - q1 * b2 - q2 * b1 - q2 * b2;
}
// A driver may multiply by the reciprocal, which leaves 6 / 3 short of 2.
float true_divide(float a, float b) {
  float q = a / b, better = q + exact_rest(a, q, b) / b;
  return is_finite(better) && q != 0.0 ? better : q;
}
float c_fmod(float a, float b) {
  if (!is_finite(a) || is_nan(b) || b == 0.0) return NOT_A_NUMBER;
  float rest = abs(a), size = abs(b);
  // Long division, 11 bits of the quotient at a time.
  for (int turn = 0; turn < 24 && rest >= size; ++turn) {
    int excess = max((floatBitsToInt(rest) >> 23) - (floatBitsToInt(size) >> 23) - 11, 0);
    float unit = intBitsToFloat(floatBitsToInt(size) + (excess << 23));
    rest = exact_rest(rest, floor(rest / unit), unit);
    rest += rest < 0.0 ? unit : rest >= unit ? -unit : 0.0;
  }
  return with_sign(rest, a);
}

float c_sqrt(float x) { return x < 0.0 ? NOT_A_NUMBER : sqrt(x); }
// 2^n e^r, with ln 2 in two parts so that r is exact.
float c_exp(float x) {
  float y = clamp(x, -104.0, 89.0), n = roundEven(y * 1.44269504), part = trunc(n * 0.5);
  float r = exact_rest(y, n, 0.693147182) + n * 1.90465430e-9;
  float scaled = exp(r) * intBitsToFloat((int(part) + 127) << 23);
  return is_nan(x) ? x : scaled * intBitsToFloat((int(n - part) + 127) << 23);
}
float c_expm1(float x) {
  float series = 1.0 / 720.0 + x * (1.0 / 5040.0 + x * (1.0 / 40320.0));
  series = 0.5 + x * (1.0 / 6.0 + x * (1.0 / 24.0 + x * (1.0 / 120.0 + x * series)));
  return abs(x) < 0.5 ? x + x * x * series : c_exp(x) - 1.0;
}
// ln((1 + s) / (1 - s)) for |s| <= 0.2
float log_of_ratio(float s) {
  float z = s * s;
  return 2.0 * s * (1.0 + z * (1.0 / 3.0 + z * (0.2 + z * (1.0 / 7.0 + z / 9.0))));
}
float c_log(float x) {
  // A denormal is read by its bits, since arithmetic may take it for zero.
  int bits = floatBitsToInt(x), shift = bits > 0 && bits < 0x800000 ? 149 : 0;
  if (shift > 0) x = float(bits);
  if (x <= 0.0 || !is_finite(x)) return x == 0.0 ? -UNBOUNDED : x < 0.0 ? NOT_A_NUMBER : x;
  int n = (floatBitsToInt(x) - 0x3f3504f3) >> 23;
  float m = intBitsToFloat(floatBitsToInt(x) - (n << 23));
  return float(n - shift) * 0.69314718 + log_of_ratio((m - 1.0) / (m + 1.0));
}
float c_log1p(float x) { return abs(x) < 0.33 ? log_of_ratio(x / (2.0 + x)) : c_log(1.0 + x); }
float c_pow(float a, float b) {
  if (b == 0.0 || a == 1.0 || (a == -1.0 && abs(b) == UNBOUNDED)) return 1.0;
  float size = c_exp(b * c_log(abs(a)));
  if (b != floor(b)) return a < 0.0 && is_finite(a) ? NOT_A_NUMBER : size;
  if (abs(b) <= 16.0) {
    float product = 1.0;
    for (int bit = 16; bit > 0; bit >>= 1) product *= product * ((int(abs(b)) & bit) != 0 ? a : 1.0);
    return b < 0.0 ? 1.0 / product : product;
  }
  return abs(b) < 16777216.0 && (int(b) & 1) != 0 ? with_sign(size, a) : size;
}

// sin(x + quarters * pi / 2)
float turned_sine(float x, int quarters) {
  float n = roundEven(x * 0.63661977);
  float r = exact_rest(x, n, 1.57079637) + n * 4.37113883e-8, z = r * r;
  float sine = r + r * z * (-1.0 / 6.0 + z * (1.0 / 120.0 + z * (-1.0 / 5040.0 + z / 362880.0)));
  float cosine = 1.0 + z * (-0.5 + z * (1.0 / 24.0 + z * (-1.0 / 720.0 + z / 40320.0)));
  int quadrant = int(n) + quarters;
  float value = (quadrant & 1) == 0 ? sine : cosine;
  return is_finite(x) ? ((quadrant & 2) == 0 ? value : -value) : NOT_A_NUMBER;
}
float c_sin(float x) { return turned_sine(x, 0); }
float c_cos(float x) { return turned_sine(x, 1); }
float c_tan(float x) { return c_sin(x) / c_cos(x); }
// Halves the angle twice, after which five terms of the series are enough.
float c_atan(float x) {
  float t = abs(x) > 1.0 ? 1.0 / abs(x) : abs(x);
  t /= 1.0 + sqrt(1.0 + t * t);
  t /= 1.0 + sqrt(1.0 + t * t);
  float z = t * t, angle = 4.0 * t * (1.0 + z * (-1.0 / 3.0 + z * (0.2 + z * (-1.0 / 7.0 + z / 9.0))));
  return with_sign(abs(x) > 1.0 ? 1.57079633 - angle : angle, x);
}
float c_atan2(float y, float x) {
  if (is_nan(x) || is_nan(y)) return NOT_A_NUMBER;
  float angle = y == 0.0 ? 0.0 : abs(x) == abs(y) ? 0.78539816 : c_atan(abs(y / x));
  return with_sign(floatBitsToInt(x) < 0 ? 3.14159265 - angle : angle, y);
}
float c_asin(float x) { return c_atan2(x, c_sqrt((1.0 - x) * (1.0 + x))); }
float c_acos(float x) { return c_atan2(c_sqrt((1.0 - x) * (1.0 + x)), x); }

float c_cosh(float x) {
  float root = c_exp(0.5 * abs(x)), part = 0.5 * root * root;
  return part + 0.25 / part;
}
float c_tanh(float x) {
  float grown = c_expm1(2.0 * min(abs(x), 10.0));
  return is_nan(x) ? x : with_sign(grown / (grown + 2.0), x);
}
float c_sinh(float x) { return c_tanh(x) * c_cosh(x); }
float c_asinh(float x) {
  float a = abs(x);
  return with_sign(a > 1e4 ? c_log(a) + 0.69314718 : c_log1p(a + a * a / (1.0 + sqrt(1.0 + a * a))), x);
}
float c_acosh(float x) { return x < 1.0 ? NOT_A_NUMBER : x > 1e4 ? c_asinh(x) : c_asinh(sqrt((x - 1.0) * (x + 1.0))); }
float c_atanh(float x) { return 0.5 * (c_log1p(x) - c_log1p(-x)); }
// The series near 0, and Abramowitz and Stegun's formula 7.1.26 beyond.
float c_erf(float x) {
  float z = x * x, t = 1.0 / (1.0 + 0.3275911 * abs(x));
  float series = 1.0 + z * (-1.0 / 3.0 + z * (0.1 + z * (-1.0 / 42.0 + z * (1.0 / 216.0 - z / 1320.0))));
  float tail = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))));
  return abs(x) < 0.5 ? 1.12837917 * x * series : with_sign(1.0 - tail * exp(-z), x);
}
)";

}  // namespace

std::string shader_source(const gpu::Step& step) {
  std::string source =
      fmt::format("{}{}{}layout(local_size_x = {}) in;\nuniform ivec4 u[{}];\n", dialect,
                  mathematics, gpu::common_prelude, step.threads, step.uniforms.size() / 4);
  for (size_t index = 0; index < step.bindings.size(); ++index) {
    const gpu::Binding& binding = step.bindings[index];
    source +=
        fmt::format("layout(std430, binding = {0}) restrict {1}buffer B{0} {{ {2} b{0}[]; }};\n",
                    index, binding.writes ? "" : "readonly ", binding.type);
  }
  return source + step.shared + step.code;
}

}  // namespace forerun::gl
