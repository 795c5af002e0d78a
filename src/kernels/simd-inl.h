// The start of every kernel file, which Highway compiles once for each instruction set:
//
//   #include "kernels/scale.h"
//
//   #define HWY_TARGET_INCLUDE "kernels/scale.cc"
//   #include <hwy/foreach_target.h>
//   #include "kernels/simd-inl.h"
//
//   HWY_BEFORE_NAMESPACE();
//   namespace forerun::kernels::HWY_NAMESPACE {
//   void scale(float* x, int64_t count) { ... }  // Lambdas that use vectors need HWY_ATTR.
//   }
//   HWY_AFTER_NAMESPACE();
//
//   #if HWY_ONCE
//   void forerun::kernels::scale(float* x, int64_t count) { FORERUN_DISPATCH(scale)(x, count); }
//   #endif

// Highway's include guard, which lets a header in once for each target.
#if defined(FORERUN_KERNELS_SIMD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FORERUN_KERNELS_SIMD_INL_H
#undef FORERUN_KERNELS_SIMD_INL_H
#else
#define FORERUN_KERNELS_SIMD_INL_H
#endif

#include <hwy/highway.h>

#include <cstdint>
#include <cstring>

#include "kernels/isa.h"

// The active instruction set's version of a function.
#if HWY_TARGETS == HWY_STATIC_TARGET
#define FORERUN_DISPATCH(...) HWY_STATIC_DISPATCH(__VA_ARGS__)
#else
#define FORERUN_DISPATCH(...)                         \
  (active_isa() == Isa::avx512 ? &N_AVX3::__VA_ARGS__ \
   : active_isa() == Isa::avx2 ? &N_AVX2::__VA_ARGS__ \
                               : &N_SSE4::__VA_ARGS__)
#endif

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
inline constexpr Floats floats;
inline constexpr int64_t lanes = hn::MaxLanes(floats);

HWY_INLINE Vector splat(float value) { return hn::Set(floats, value); }
HWY_INLINE Vector load(const float* from) { return hn::LoadU(floats, from); }
HWY_INLINE void store(Vector value, float* to) { hn::StoreU(value, floats, to); }

// The same vector, computed by this point of the source and held in a register.
HWY_INLINE Vector pinned(Vector x) {
#if HWY_ARCH_X86
  asm volatile("" : "+v"(x.raw));
#else
  asm volatile("" : "+w"(x.raw));
#endif
  return x;
}

// The first `count` lanes, for a count of 0 to a whole vector. The other lanes load as zero, and
// their memory is not touched.
template <class D>
HWY_INLINE hn::Vec<D> load_first(D tag, const hn::TFromD<D>* from, int64_t count) {
  if constexpr (HWY_TARGET <= HWY_AVX3 || (HWY_TARGET == HWY_AVX2 && sizeof *from >= 4)) {
    return hn::MaskedLoad(hn::FirstN(tag, count), tag, from);
  } else {
    if (count == static_cast<int64_t>(hn::MaxLanes(tag))) return hn::LoadU(tag, from);
    HWY_ALIGN hn::TFromD<D> copy[hn::MaxLanes(tag)] = {};
    std::memcpy(copy, from, count * sizeof *from);
    return hn::Load(tag, copy);
  }
}

template <class D>
HWY_INLINE void store_first(hn::Vec<D> value, D tag, hn::TFromD<D>* to, int64_t count) {
  if constexpr (HWY_TARGET <= HWY_AVX3) {
    hn::BlendedStore(value, hn::FirstN(tag, count), tag, to);
  } else {
    if (count == static_cast<int64_t>(hn::MaxLanes(tag))) return hn::StoreU(value, tag, to);
    HWY_ALIGN hn::TFromD<D> copy[hn::MaxLanes(tag)];
    hn::Store(value, tag, copy);
    std::memcpy(to, copy, count * sizeof *to);
  }
}

HWY_INLINE Vector load_first(const float* from, int64_t count) {
  return load_first(floats, from, count);
}
HWY_INLINE void store_first(Vector value, float* to, int64_t count) {
  store_first(value, floats, to, count);
}

// The same where most vectors are whole. Those then cost less, and a store is forwarded to a load.
HWY_INLINE Vector load_some(const float* from, int64_t count) {
  return HWY_LIKELY(count == lanes) ? load(from) : load_first(from, count);
}
HWY_INLINE void store_some(Vector value, float* to, int64_t count) {
  HWY_LIKELY(count == lanes) ? store(value, to) : store_first(value, to, count);
}

// The larger and the smaller of `x` and `bound`, which keep a NaN in `x`. On x86 the second operand
// wins where either is NaN; on NEON Highway's Max and Min would drop it.
HWY_INLINE Vector at_least(Vector x, Vector bound) {
  return HWY_ARCH_X86 ? hn::Max(bound, x) : hn::IfThenElse(x < bound, bound, x);
}
HWY_INLINE Vector at_most(Vector x, Vector bound) {
  return HWY_ARCH_X86 ? hn::Min(bound, x) : hn::IfThenElse(x > bound, bound, x);
}

}  // namespace forerun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
