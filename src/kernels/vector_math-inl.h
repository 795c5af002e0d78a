// Transcendental functions on vectors of floats. Each is within 4 ulp of the true value over the
// whole range, unless it says otherwise, and treats NaN and infinities as <cmath> does.

#if defined(FORERUN_KERNELS_VECTOR_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FORERUN_KERNELS_VECTOR_MATH_INL_H
#undef FORERUN_KERNELS_VECTOR_MATH_INL_H
#else
#define FORERUN_KERNELS_VECTOR_MATH_INL_H
#endif

#include <limits>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE {

inline constexpr float infinity = std::numeric_limits<float>::infinity();

HWY_INLINE Vector clamp(Vector x, float low, float high) {
  return at_most(at_least(x, splat(low)), splat(high));
}

// The minimum and the maximum, which keep a NaN in either operand.
HWY_INLINE Vector smaller(Vector a, Vector b) {
  return hn::IfThenElse(hn::IsNaN(b), b, at_most(a, b));
}
HWY_INLINE Vector larger(Vector a, Vector b) {
  return hn::IfThenElse(hn::IsNaN(b), b, at_least(a, b));
}

// c0 + c1 x + c2 x^2 + ... All coefficients in this file are minimax fits of the relative error.
template <class... Rest>
HWY_INLINE Vector polynomial(Vector x, float c0, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return splat(c0);
  } else {
    return hn::MulAdd(polynomial(x, rest...), x, splat(c0));
  }
}

namespace math_detail {

inline constexpr hn::RebindToSigned<Floats> bits;

inline constexpr float log2_e = 1.44269504F;
// ln 2 in two parts. The first has 9 bits, so that its product with an exponent is exact.
inline constexpr float ln2_high = 0.693359375F;
inline constexpr float ln2_low = -2.12194440e-4F;

// Adding this rounds to a whole number, and leaves its biased form in the lowest bits.
inline constexpr float rounder = 0x1.8p23F + 127;

// 2^n from n + rounder, for n in [-126, 127]. It is 0 for -127 and infinite for 128.
HWY_INLINE Vector power_of_two(Vector rounded) {
  return hn::BitCast(floats, hn::ShiftLeft<23>(hn::BitCast(bits, rounded)));
}

// x 2^n, for a whole n in [-250, 250]. AVX-512 takes any n, and rounds it down.
HWY_INLINE Vector scaled(Vector x, Vector n) {
#if HWY_TARGET <= HWY_AVX3
  return Vector{_mm512_maskz_scalef_ps(0xffff, x.raw, n.raw)};
#else
  // 2^n itself may be out of range, so it comes in two factors.
  const Vector half = hn::MulAdd(n, splat(0.5F), splat(rounder));
  return x * power_of_two(half) * power_of_two(n - (half - splat(rounder)) + splat(rounder));
#endif
}

// x = n ln 2 + rest, where n is whole and |rest| <= ln 2 / 2.
struct Octaves {
  Vector rounded;  // n + rounder
  Vector n;
  Vector rest;
};

HWY_INLINE Octaves split_octaves(Vector x) {
  const Vector rounded = hn::MulAdd(x, splat(log2_e), splat(rounder));
  const Vector n = rounded - splat(rounder);
  return {rounded, n, hn::NegMulAdd(n, splat(ln2_low), hn::NegMulAdd(n, splat(ln2_high), x))};
}

// For |x| <= 87.
HWY_INLINE Vector bounded_expm1(Vector x) {
  const Octaves split = split_octaves(x);
  const Vector r = split.rest;
  const Vector curve =
      polynomial(r, 0.49999997F, 0.166665435F, 0.0416672006F, 0.00836653914F, 0.0013882519F);
  const Vector scale = power_of_two(split.rounded);
  return hn::MulAdd(hn::MulAdd(r * r, curve, r), scale, scale - splat(1));
}

// exp(2 x) - 1 for tanh, which is that over 2 more. That is 1 from |x| = 10 on, and hardly shows
// the rounding of the exponent. The polynomial is summed in two parts, to shorten its latency.
HWY_INLINE Vector tanh_numerator(Vector x) {
  x = clamp(x, -10, 10);
  const Vector gain = splat(2 * log2_e), rounded = hn::MulAdd(x, gain, splat(rounder));
  const Vector r = hn::MulAdd(x, gain, splat(rounder) - rounded), square = r * r;
  const Vector high = polynomial(r, 0.00961823761F, 0.00133907399F, 0.00015403518F);
  const Vector curve = hn::MulAdd(high, square, polynomial(r, 0.240226492F, 0.0555035733F));
  const Vector slope = hn::MulAdd(curve, r, splat(0.693147182F));
  const Vector scale = power_of_two(rounded);
  return hn::MulAdd(slope, r * scale, scale - splat(1));
}

// ln x = exponent ln 2 + rest, where the exponent is whole and |rest| <= ln 2 / 2.
struct Logarithm {
  Vector exponent;
  Vector rest;
};

// For a normal, positive x.
HWY_INLINE Logarithm split_logarithm(Vector x) {
  const auto pattern = hn::BitCast(bits, x);
  const auto exponent = hn::ShiftRight<23>(pattern - hn::BitCast(bits, splat(0.707106781F)));
  const Vector f = hn::BitCast(floats, pattern - hn::ShiftLeft<23>(exponent)) - splat(1);
  const Vector curve = polynomial(f, -0.499999911F, 0.333339512F, -0.250017554F, 0.199620709F,
                                  -0.16570504F, 0.149179816F, -0.143075526F, 0.0873486102F);
  return {hn::ConvertTo(floats, exponent), hn::MulAdd(f * f, curve, f)};
}

}  // namespace math_detail

// It may be 0 below -126. `IsBounded` promises that x is from -127 to 128.
template <bool IsBounded = false>
HWY_INLINE Vector exp2(Vector x) {
  const auto on_unit_range = [](Vector fraction) HWY_ATTR {
    return polynomial(fraction, 1, 0.693151295F, 0.240164444F, 0.0557999164F, 0.00901702605F,
                      0.00186713214F);
  };
#if HWY_TARGET <= HWY_AVX3
  // Both instructions round x down, and are right for infinities.
  const Vector fraction{_mm512_reduce_ps(x.raw, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC)};
  return math_detail::scaled(on_unit_range(fraction), x);
#else
  if constexpr (!IsBounded) x = clamp(x, -127, 128);
  const Vector whole = hn::Floor(x);
  return on_unit_range(x - whole) * math_detail::power_of_two(whole + splat(math_detail::rounder));
#endif
}

// exp in fewer instructions. Rounding the exponent adds |x| ulp to the error, as rounding x
// itself would, which does not show beside a 1 in a sum. It may be 0 below -87.
HWY_INLINE Vector quick_exp(Vector x) { return exp2(x * splat(math_detail::log2_e)); }

#if HWY_TARGET <= HWY_AVX3
// Two registers hold 2^(i / 32), which leaves so small a rest that a parabola fits it.
HWY_INLINE Vector exp(Vector x) {
  HWY_ALIGN static constexpr float powers[32] = {
      1.00000000F, 1.02189715F, 1.04427378F, 1.06714040F, 1.09050773F, 1.11438674F, 1.13878863F,
      1.16372486F, 1.18920712F, 1.21524736F, 1.24185781F, 1.26905096F, 1.29683955F, 1.32523664F,
      1.35425555F, 1.38390988F, 1.41421356F, 1.44518081F, 1.47682615F, 1.50916443F, 1.54221083F,
      1.57598085F, 1.61049033F, 1.64575548F, 1.68179283F, 1.71861930F, 1.75625216F, 1.79470908F,
      1.83400809F, 1.87416763F, 1.91520656F, 1.95714412F};
  constexpr float rounder = 0x1.8p18F;  // To a multiple of 1 / 32.
  x = clamp(x, -104, 89);
  const Vector rounded = hn::MulAdd(x, splat(math_detail::log2_e), splat(rounder));
  const Vector n = rounded - splat(rounder);
  const Vector rest = hn::NegMulAdd(n, splat(math_detail::ln2_low),
                                    hn::NegMulAdd(n, splat(math_detail::ln2_high), x));
  const Vector power{_mm512_permutex2var_ps(load(powers).raw, _mm512_castps_si512(rounded.raw),
                                            load(powers + 16).raw)};
  const Vector fraction = hn::MulAdd(power * rest, polynomial(rest, 1.00001466F, 0.5F), power);
  return math_detail::scaled(fraction, n);
}
#else
HWY_INLINE Vector exp_of_rest(const math_detail::Octaves& split) {
  return polynomial(split.rest, 1, 0.999999702F, 0.499991477F, 0.166676372F, 0.0418981016F,
                    0.00829028431F);
}

HWY_INLINE Vector exp(Vector x) {
  const math_detail::Octaves split = math_detail::split_octaves(clamp(x, -104, 89));
  return math_detail::scaled(exp_of_rest(split), split.n);
}
#endif

// 1 + exp(x), which may be infinite from 88.3 on. Beside the 1 no denormal shows, so one power of
// two does.
HWY_INLINE Vector one_plus_exp(Vector x) {
#if HWY_TARGET <= HWY_AVX3
  return splat(1) + exp(x);
#else
  const math_detail::Octaves split = math_detail::split_octaves(clamp(x, -88, 89));
  return hn::MulAdd(exp_of_rest(split), math_detail::power_of_two(split.rounded), splat(1));
#endif
}

HWY_INLINE Vector expm1(Vector x) {
  // Past 20 the 1 is lost in rounding.
  return hn::IfThenElse(x > splat(20), exp(x), math_detail::bounded_expm1(clamp(x, -20, 20)));
}

HWY_INLINE Vector log(Vector x) {
  const auto denormal = x < splat(std::numeric_limits<float>::min());
  const math_detail::Logarithm split =
      math_detail::split_logarithm(hn::IfThenElse(denormal, x * splat(0x1p23F), x));
  const Vector n = split.exponent - hn::IfThenElseZero(denormal, splat(23));
  const Vector result = hn::MulAdd(n, splat(math_detail::ln2_high),
                                   hn::MulAdd(n, splat(math_detail::ln2_low), split.rest));
  const Vector undefined = hn::IfThenElse(x == splat(0), splat(-infinity),
                                          splat(std::numeric_limits<float>::quiet_NaN()));
  return hn::IfThenElse(x > splat(0), hn::IfThenElse(x == splat(infinity), x, result), undefined);
}

HWY_INLINE Vector log1p(Vector x) {
  // What rounding drops from 1 + x comes back through the derivative.
  const Vector sum = x + splat(1);
  const Vector dropped = x - (sum - splat(1));
  return log(sum) + hn::IfThenElseZero(hn::Abs(dropped) > splat(0), dropped / sum);
}

HWY_INLINE Vector sigmoid(Vector x) { return splat(1) / one_plus_exp(hn::Neg(x)); }

HWY_INLINE Vector swish(Vector x) { return x / one_plus_exp(hn::Neg(x)); }

HWY_INLINE Vector softplus(Vector x) {
  return at_least(x, splat(0)) + log1p(exp(hn::Neg(hn::Abs(x))));
}

HWY_INLINE Vector tanh(Vector x) {
  const Vector grown = math_detail::tanh_numerator(x);
  return grown / (grown + splat(2));
}

// Within 8 ulp.
HWY_INLINE Vector erf(Vector x) {
  // From 4 on the result rounds to 1. The fit keeps rising up to 4.5, so the last clamp makes it
  // so.
  x = clamp(x, -4.5F, 4.5F);
  const Vector square = x * x;
  const Vector above = polynomial(square, 1.12837911F, 0.193545833F, 0.0531018451F, 0.00388337718F,
                                  0.00028456666F, 1.9867764e-6F);
  const Vector below = polynomial(square, 1, 0.504858077F, 0.115350321F, 0.0152073167F,
                                  0.00118557923F, 3.74201554e-5F);
  return clamp(x * above / below, -1, 1);
}

// The polynomial is the logarithm of the normal distribution's tail, which 1 + erf would lose to
// cancellation. Within 4e-7 |x|, and also within 0.1% above -5.
HWY_INLINE Vector gelu(Vector x) {
  // Its even and odd terms are summed side by side. At 11.625 they come to -126.6: just within the
  // bounds of exp2, and so low that the tail counts as 0.
  const Vector size = at_most(hn::Abs(x), splat(11.625F)), square = size * size;
  const Vector even = polynomial(square, -0.999999821F, -0.45912376F, 0.00747549487F,
                                 -5.43738061e-5F, -6.87460272e-7F);
  const Vector odd =
      polynomial(square, -1.1511147F, -0.0527693331F, -0.000457784423F, 1.24404833e-5F);
  const Vector tail = exp2<true>(hn::MulAdd(odd, size, even));
  return hn::NegMulAdd(size, tail, x - at_most(x, splat(0)));  // Minus infinity gives NaN.
}

// x (1 + tanh u) / 2 = x sigmoid(2 u), where u = sqrt(2 / pi) (x + 0.044715 x^3). Within 4e-7 |x|.
HWY_INLINE Vector gelu_tanh(Vector x) {
  return x / (splat(1) + exp2(x * polynomial(x * x, -2.3022082F, -0.10294324F)));
}

HWY_INLINE Vector elu(Vector x, float alpha) {
  const Vector below = math_detail::bounded_expm1(at_least(x, splat(-20))) * splat(alpha);
  return hn::IfThenElse(x < splat(0), below, x);
}

HWY_INLINE Vector hard_sigmoid(Vector x, float alpha, float beta) {
  return clamp(polynomial(x, beta, alpha), 0, 1);
}

}  // namespace forerun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
