// AVX-512's instructions for bfloat16, which only a processor with `half_kernels` may run. They are
// in assembly because Highway lacks them, and g++ 12 spills around their intrinsics.

#if defined(FORERUN_KERNELS_BFLOAT16_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FORERUN_KERNELS_BFLOAT16_INL_H
#undef FORERUN_KERNELS_BFLOAT16_INL_H
#else
#define FORERUN_KERNELS_BFLOAT16_INL_H
#endif

#include "kernels/simd-inl.h"

#if HWY_TARGET == HWY_AVX3
HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE {

struct BFloat16Words {
  static constexpr bool sums_floats = true;
  static HWY_INLINE Vector add(Vector a, Vector b, Vector sum) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    return sum;
  }

  // All of `low`, and then all of `high`.
  static HWY_INLINE auto narrow(Vector low, Vector high) {
    hn::Vec<hn::ScalableTag<uint16_t>> halves;
    asm("vcvtne2ps2bf16 %1, %2, %0" : "=v"(halves.raw) : "v"(low.raw), "v"(high.raw));
    return halves;
  }

  // A word of each lane of the two.
  static HWY_INLINE Vector pair_up(Vector first, Vector second) {
    const hn::RebindToSigned<Floats> words;
    const auto order = hn::Iota(words, 0) * hn::Set(words, 0x10001) + hn::Set(words, lanes << 16);
    return Vector{
        _mm512_castsi512_ps(_mm512_permutexvar_epi16(order.raw, narrow(first, second).raw))};
  }
};

}  // namespace forerun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
