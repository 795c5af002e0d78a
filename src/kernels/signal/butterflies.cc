#include "kernels/signal/butterflies.h"

#define HWY_TARGET_INCLUDE "kernels/signal/butterflies.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE {
namespace {

template <class D>
struct Complex {
  using T = hn::TFromD<D>;
  hn::Vec<D> re, im;

  static HWY_INLINE Complex load(ComplexArray<T> x, int64_t at) {
    return {hn::LoadU(D(), x.real + at), hn::LoadU(D(), x.imaginary + at)};
  }
  static HWY_INLINE Complex repeat(ComplexArray<const T> x, int64_t at) {
    return {hn::Set(D(), x.real[at]), hn::Set(D(), x.imaginary[at])};
  }
  HWY_INLINE void store(ComplexArray<T> x, int64_t at) const {
    hn::StoreU(re, D(), x.real + at);
    hn::StoreU(im, D(), x.imaginary + at);
  }

  HWY_INLINE Complex operator+(Complex b) const { return {re + b.re, im + b.im}; }
  HWY_INLINE Complex operator-(Complex b) const { return {re - b.re, im - b.im}; }
  HWY_INLINE Complex operator*(Complex b) const {
    return {hn::NegMulAdd(im, b.im, re * b.re), hn::MulAdd(im, b.re, re * b.im)};
  }
  HWY_INLINE Complex times_i() const { return {hn::Neg(im), re}; }
  HWY_INLINE Complex plus(hn::Vec<D> factor, Complex b) const {
    return {hn::MulAdd(factor, b.re, re), hn::MulAdd(factor, b.im, im)};
  }
};

// The transform of `Radix` values. `turns` are its roots of unity.
template <int Radix, class C>
HWY_INLINE void butterfly(C (&x)[Radix], const C (&turns)[Radix]) {
  if constexpr (Radix == 2) {
    const C sum = x[0] + x[1];
    x[1] = x[0] - x[1];
    x[0] = sum;
  } else if constexpr (Radix == 4) {
    const C even = x[0] + x[2], odd = x[1] + x[3];
    const C rest = x[0] - x[2], turned = (x[1] - x[3]).times_i();
    x[0] = even + odd;
    x[1] = rest - turned;
    x[2] = even - odd;
    x[3] = rest + turned;
  } else {
    // Terms j and -j share a cosine, and have opposite sines.
    constexpr int pairs = Radix / 2;
    const C first = x[0];
    C sums[pairs] = {}, differences[pairs] = {};
#pragma GCC unroll 3
    for (int j = 1; j <= pairs; ++j) {
      sums[j - 1] = x[j] + x[Radix - j];
      differences[j - 1] = x[j] - x[Radix - j];
      x[0] = x[0] + sums[j - 1];
    }
#pragma GCC unroll 3
    for (int k = 1; k <= pairs; ++k) {
      C even = first.plus(turns[k].re, sums[0]);
      C odd{turns[k].im * differences[0].re, turns[k].im * differences[0].im};
#pragma GCC unroll 2
      for (int j = 2; j <= pairs; ++j) {
        even = even.plus(turns[j * k % Radix].re, sums[j - 1]);
        odd = odd.plus(turns[j * k % Radix].im, differences[j - 1]);
      }
      x[k] = even + odd.times_i();
      x[Radix - k] = even - odd.times_i();
    }
  }
}

template <int Radix, class D>
void run_stage(const Butterflies<hn::TFromD<D>>& stage) {
  using C = Complex<D>;
  const auto [radix, count, stride, root_step, roots, from, to] = stage;
  C turns[Radix] = {};
#pragma GCC unroll 7
  for (int k = 0; k < Radix; ++k) turns[k] = C::repeat(roots, k * count * root_step);
  for (int64_t p = 0; p < count; ++p) {
    for (int64_t q = 0; q < stride; q += hn::MaxLanes(D())) {
      C x[Radix] = {};
#pragma GCC unroll 7
      for (int j = 0; j < Radix; ++j) x[j] = C::load(from, (p + j * count) * stride + q);
      butterfly(x, turns);
#pragma GCC unroll 7
      for (int k = 0; k < Radix; ++k) {
        const C result = k == 0 ? x[k] : x[k] * C::repeat(roots, p * k * root_step);
        result.store(to, (Radix * p + k) * stride + q);
      }
    }
  }
}

template <class D>
void run_stage(const Butterflies<hn::TFromD<D>>& stage) {
  switch (stage.radix) {
    case 2: return run_stage<2, D>(stage);
    case 3: return run_stage<3, D>(stage);
    case 4: return run_stage<4, D>(stage);
    case 5: return run_stage<5, D>(stage);
    default: return run_stage<7, D>(stage);
  }
}

template <class D, class T>
void multiply_by(ComplexArray<T> x, ComplexArray<const T> factors, int64_t count, int64_t stride) {
  for (int64_t run = 0; run < count; ++run) {
    const auto factor = Complex<D>::repeat(factors, run);
    for (int64_t at = run * stride; at < (run + 1) * stride; at += hn::MaxLanes(D())) {
      (Complex<D>::load(x, at) * factor).store(x, at);
    }
  }
}

template <class T>
constexpr bool is_whole(int64_t stride) {
  return stride % hn::MaxLanes(hn::ScalableTag<T>()) == 0;
}

}  // namespace

// The first stages of a lone signal have runs shorter than a vector, and go one by one.
template <class T>
void run_butterflies(const Butterflies<T>& stage) {
  is_whole<T>(stage.stride) ? run_stage<hn::ScalableTag<T>>(stage)
                            : run_stage<hn::CappedTag<T, 1>>(stage);
}

template <class T>
void multiply_runs(ComplexArray<T> x, ComplexArray<const T> factors, int64_t count,
                   int64_t stride) {
  is_whole<T>(stride) ? multiply_by<hn::ScalableTag<T>>(x, factors, count, stride)
                      : multiply_by<hn::CappedTag<T, 1>>(x, factors, count, stride);
}

}  // namespace forerun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace forerun::kernels {

template <class T>
void run_butterflies(const Butterflies<T>& stage) {
  FORERUN_DISPATCH(run_butterflies<T>)(stage);
}

template <class T>
void multiply_runs(ComplexArray<T> x, ComplexArray<const T> factors, int64_t count,
                   int64_t stride) {
  FORERUN_DISPATCH(multiply_runs<T>)(x, factors, count, stride);
}

template void run_butterflies(const Butterflies<float>&);
template void run_butterflies(const Butterflies<double>&);
template void multiply_runs(ComplexArray<float>, ComplexArray<const float>, int64_t, int64_t);
template void multiply_runs(ComplexArray<double>, ComplexArray<const double>, int64_t, int64_t);

}  // namespace forerun::kernels
#endif
