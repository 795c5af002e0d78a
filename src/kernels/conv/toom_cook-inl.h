// The transforms of Winograd's F(m, r) along one axis: m outputs of r taps from m + r - 1 products.
//
// Inputs and taps are taken as polynomials and evaluated at 0, at pairs of points a and -a, and at
// infinity, in that order. A pair shares its even and its odd terms.

#if defined(FORERUN_KERNELS_TOOM_COOK_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FORERUN_KERNELS_TOOM_COOK_INL_H
#undef FORERUN_KERNELS_TOOM_COOK_INL_H
#else
#define FORERUN_KERNELS_TOOM_COOK_INL_H
#endif

#include <array>
#include <utility>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE {

template <int Pairs>
struct ToomCookPoints {
  // 5/8 and 3/2 give a quarter of the rounding error of the usual 1 and 2.
  static constexpr double at(int pair) {
    constexpr double points[][3] = {{1}, {0.625, 1.5}, {1, 0.5, 2}};
    return points[Pairs - 1][pair];
  }

  using Terms = std::array<double, 5>;

  static constexpr Terms powers(int pair) {
    Terms result{1};
    for (int i = 1; i < std::ssize(result); ++i) result[i] = result[i - 1] * at(pair);
    return result;
  }

  // The coefficients of the product of (y - a^2) over the pairs, with one left out.
  static constexpr Terms vanishing(int left_out) {
    Terms result{1};
    for (int pair = 0; pair < Pairs; ++pair) {
      for (int i = Pairs; pair != left_out && i >= 0; --i) {
        result[i] = (i > 0 ? result[i - 1] : 0) - at(pair) * at(pair) * result[i];
      }
    }
    return result;
  }

  // What the transform of the inputs multiplies a point's value by.
  static constexpr double gain(int pair) {
    double result = 2 * at(pair) * at(pair);
    for (int other = 0; other < Pairs; ++other) {
      if (other != pair) result *= at(pair) * at(pair) - at(other) * at(other);
    }
    return result;
  }
};

template <int Outputs, int Taps>
struct ToomCook {
  static constexpr int outputs = Outputs, taps = Taps, points = Outputs + Taps - 1;
  static constexpr int pairs = points / 2 - 1, infinity = points - 1;
  using Points = ToomCookPoints<pairs>;

  static HWY_INLINE Vector number(double value) { return splat(static_cast<float>(value)); }
  // sum + factor x
  static HWY_INLINE Vector add(Vector sum, double factor, Vector x) {
    return factor == 1 ? sum + x : factor == -1 ? sum - x : hn::MulAdd(x, number(factor), sum);
  }

  // The sum of terms[i] d[2 i], where the last term is 1.
  template <int Degree>
  static HWY_INLINE Vector every_other(const Vector* d, const typename Points::Terms& terms) {
    Vector sum = d[2 * Degree];
#pragma GCC unroll 4
    for (int i = Degree - 1; i >= 0; --i) sum = add(sum, terms[i], d[2 * i]);
    return sum;
  }

  // Row i holds the coefficients of the polynomial that vanishes at all finite points but i.
  template <int Pair = 0>
  static HWY_INLINE void spread_inputs(const Vector (&d)[points], Vector (&out)[points]) {
    constexpr auto terms = Points::vanishing(Pair);
    if constexpr (Pair == pairs) {
      out[0] = every_other<pairs>(d, terms);
      out[infinity] = every_other<pairs>(d + 1, terms);
    } else {
      constexpr double a = Points::at(Pair);
      const Vector odd = every_other<pairs - 1>(d + 1, terms);
      const Vector even = every_other<pairs - 1>(d + 2, terms);
      out[1 + 2 * Pair] = add(even, a, odd);
      out[2 + 2 * Pair] = add(even, -a, odd);
      spread_inputs<Pair + 1>(d, out);
    }
  }

  // The kernel's polynomial at each point, over the value there of that point's row above.
  template <int Pair = 0>
  static HWY_INLINE void spread_weights(const Vector (&g)[taps], Vector (&out)[points]) {
    if constexpr (Pair == pairs) {
      constexpr double gain = Points::vanishing(Pair)[0];
      out[0] = g[0] * number(1 / gain);
      out[infinity] = g[taps - 1];
    } else {
      constexpr auto powers = Points::powers(Pair);
      constexpr double gain = Points::gain(Pair);
      Vector halves[2] = {g[0], g[1] * number(powers[1])};
#pragma GCC unroll 4
      for (int i = 2; i < taps; ++i) halves[i % 2] = add(halves[i % 2], powers[i], g[i]);
      out[1 + 2 * Pair] = (halves[0] + halves[1]) * number(1 / gain);
      out[2 + 2 * Pair] = (halves[0] - halves[1]) * number(1 / gain);
      spread_weights<Pair + 1>(g, out);
    }
  }

  // Output i is the sum over the points of point^i times the product there.
  template <int Pair = 0>
  static HWY_INLINE void gather_outputs(const Vector (&m)[points], Vector (&out)[outputs]) {
    constexpr auto powers = Points::powers(Pair);
    const Vector halves[2] = {m[1 + 2 * Pair] + m[2 + 2 * Pair], m[1 + 2 * Pair] - m[2 + 2 * Pair]};
#pragma GCC unroll 5
    for (int i = 0; i < outputs; ++i) {
      out[i] = Pair > 0           ? add(out[i], powers[i], halves[i % 2])
               : i == 0           ? m[0] + halves[0]
               : i == outputs - 1 ? add(m[infinity], powers[i], halves[i % 2])
                                  : halves[i % 2] * number(powers[i]);
    }
    if constexpr (Pair + 1 < pairs) gather_outputs<Pair + 1>(m, out);
  }

  // The way back from `spread_weights`: tap i is the first output for an impulse at i.
  static HWY_INLINE void recover_weights(const Vector (&spread)[points], Vector (&g)[taps]) {
#pragma GCC unroll 5
    for (int i = 0; i < taps; ++i) g[i] = splat(0);
    recover_from<0>(spread, g);
  }

  template <int Pair>
  static HWY_INLINE void recover_from(const Vector (&spread)[points], Vector (&g)[taps]) {
    constexpr auto terms = Points::vanishing(Pair);
    if constexpr (Pair == pairs) {
#pragma GCC unroll 5
      for (int i = 0; i < taps - 1; i += 2) g[i] = add(g[i], terms[i / 2], spread[0]);
      g[taps - 1] = spread[infinity];
    } else {
      const Vector plus = spread[1 + 2 * Pair], minus = spread[2 + 2 * Pair];
      const Vector halves[2] = {plus + minus, (plus - minus) * number(Points::at(Pair))};
#pragma GCC unroll 5
      for (int i = 1; i < taps - 1; ++i) g[i] = add(g[i], terms[(i - 1) / 2], halves[i % 2]);
      recover_from<Pair + 1>(spread, g);
    }
  }
};

// An axis that is not transformed.
template <>
struct ToomCook<1, 1> {
  static constexpr int outputs = 1, taps = 1, points = 1;
  static HWY_INLINE void spread_inputs(const Vector (&in)[1], Vector (&out)[1]) { out[0] = in[0]; }
  static HWY_INLINE void spread_weights(const Vector (&in)[1], Vector (&out)[1]) { out[0] = in[0]; }
  static HWY_INLINE void gather_outputs(const Vector (&in)[1], Vector (&out)[1]) { out[0] = in[0]; }
  static HWY_INLINE void recover_weights(const Vector (&in)[1], Vector (&out)[1]) {
    out[0] = in[0];
  }
};

}  // namespace forerun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
