// The block kernels that convert between number types. Those from and to float32 use SIMD.
#include "core/visit_dtype.h"
#include "kernels/elementwise/block.h"
#include "kernels/elementwise/scalar_loop.h"

#define HWY_TARGET_INCLUDE "kernels/elementwise/cast.cc"
#include <hwy/foreach_target.h>
#include "kernels/elementwise/block-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE {
namespace {

// How a type lies in a vector.
template <class T>
using Lane = std::conditional_t<ShortFloat<T>, uint16_t,
                                std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>>;
// As many of T as a cast between it and float converts at a time.
template <class T>
using Tag = hn::Rebind<Lane<T>, hn::ScalableTag<std::conditional_t<sizeof(T) == 8, double, float>>>;
template <class T>
using FloatsBeside = hn::Rebind<float, Tag<T>>;

constexpr hn::Rebind<hwy::float16_t, Floats> halves;
constexpr hn::RebindToSigned<Floats> integers;

// Highway's float16 on SSE4 knows neither infinities nor rounding to the nearest. NEON cannot
// round an int64 to a float in one step.
template <class T>
constexpr bool has_vectors =
    std::is_same_v<T, Half> ? HWY_TARGET != HWY_SSE4
    : std::is_same_v<T, int64_t>
        ? HWY_TARGET <= HWY_AVX2
        : sizeof(T) <= 2 || std::is_same_v<T, int32_t> || std::is_same_v<T, double>;

template <class T>
HWY_INLINE hn::Vec<FloatsBeside<T>> to_float(Function /*function*/, hn::Vec<Tag<T>> x) {
  if constexpr (std::is_same_v<T, Half>) {
    return hn::PromoteTo(floats, hn::BitCast(halves, x));
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return hn::BitCast(floats, hn::ShiftLeft<16>(hn::PromoteTo(integers, x)));
  } else if constexpr (std::is_same_v<T, double>) {
    return hn::DemoteTo(FloatsBeside<T>(), x);
  } else if constexpr (std::is_same_v<T, int64_t>) {
    if constexpr (HWY_TARGET == HWY_AVX2) {
      // Small numbers are exact as the last bits of a double.
      constexpr hn::ScalableTag<double> doubles;
      const auto offset = hn::Set(doubles, 0x1.8p52);
      const auto bits = x + hn::BitCast(Tag<T>(), offset);
      const auto is_small = hn::BitCast(doubles, bits) >= hn::Set(doubles, 0x1p52);
      if (HWY_LIKELY(hn::AllTrue(
              doubles, hn::And(is_small, hn::BitCast(doubles, bits) < hn::Set(doubles, 0x1p53)))))
        return hn::DemoteTo(FloatsBeside<T>(), hn::BitCast(doubles, bits) - offset);
    }
    return {__builtin_convertvector(x.raw, decltype(hn::Vec<FloatsBeside<T>>::raw))};
  } else if constexpr (std::is_same_v<T, int32_t>) {
    return hn::ConvertTo(floats, x);
  } else {
    return hn::ConvertTo(floats, hn::PromoteTo(integers, x));
  }
}

template <class T>
HWY_INLINE auto from_float(Function /*function*/, hn::Vec<FloatsBeside<T>> x) {
  if constexpr (std::is_same_v<T, Half>) {
    return hn::BitCast(Tag<T>(), hn::DemoteTo(halves, x));
  } else if constexpr (std::is_same_v<T, double>) {
    return hn::PromoteTo(Tag<T>(), x);
  } else if constexpr (std::is_same_v<T, int64_t>) {
    if constexpr (HWY_TARGET == HWY_AVX2) {
      constexpr FloatsBeside<T> few;
      if (HWY_LIKELY(hn::AllTrue(few, hn::Abs(x) < hn::Set(few, 0x1p31F))))
        return hn::PromoteTo(Tag<T>(), hn::ConvertTo(hn::RebindToSigned<decltype(few)>(), x));
    }
    const auto wide = hn::PromoteTo(hn::ScalableTag<double>(), hn::IfThenZeroElse(hn::IsNaN(x), x));
    return hn::ConvertTo(Tag<T>(), wide);
  } else if constexpr (std::is_same_v<T, bool>) {
    return to_booleans(floats, hn::Not(x == splat(0)));
  } else {
    const auto whole = hn::ConvertTo(integers, hn::IfThenZeroElse(hn::IsNaN(x), x));
    if constexpr (sizeof(T) == 4) {
      return whole;
    } else {
      constexpr hn::RebindToUnsigned<Floats> bits;
      return hn::BitCast(bits, whole) & hn::Set(bits, (1U << 8 * sizeof(T)) - 1);
    }
  }
}

// Between float32 and `other`. Null where there is no SIMD form.
BlockKernel float_cast(DType other, bool towards_float) {
  return visit_dtype(other, [&]<class T>(T) -> BlockKernel {
    if constexpr (std::is_same_v<T, BFloat16>) {  // Highway cuts where it should round.
      if (towards_float) return map_block<to_float<T>, float, Lane<T>>;
    } else if constexpr (has_vectors<T>) {
      return towards_float ? map_block<to_float<T>, float, Lane<T>>
                           : map_block<from_float<T>, Lane<T>, float>;
    }
    return nullptr;
  });
}

}  // namespace
}  // namespace forerun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace forerun::kernels {
namespace {

template <class To, class From>
To convert(Function function, From x) {
  if constexpr (ShortFloat<From>) {
    return convert<To, float>(function, x);
  } else if constexpr (ShortFloat<To>) {
    return To(static_cast<float>(x));
  } else if constexpr (std::is_floating_point_v<From> && is_integer(dtype_of<To>)) {
    return static_cast<To>(saturate<std::conditional_t<sizeof(To) < 4, int32_t, To>>(x));
  } else {
    return static_cast<To>(x);
  }
}

}  // namespace

BlockKernel cast_kernel(DType from, DType to) {
  if (from == DType::float32 || to == DType::float32) {
    if (from == to) return vector_kernel(Function::identity, to);
    const bool towards_float = to == DType::float32;
    const BlockKernel kernel =
        FORERUN_DISPATCH(float_cast)(towards_float ? from : to, towards_float);
    if (kernel != nullptr) return kernel;
  }
  return visit_dtype(from, [&]<class From>(From) {
    return visit_dtype(to, []<class To>(To) -> BlockKernel {
      if constexpr (ShortFloat<From> || ShortFloat<To>) {
        return scalar_loop<convert<To, From>, From>;
      } else {
        // The compiler makes no SIMD code of loads of bool.
        using Stored = std::conditional_t<std::is_same_v<From, bool>, uint8_t, From>;
        return batched_loop<convert<To, Stored>, Stored>;
      }
    });
  });
}

}  // namespace forerun::kernels
#endif
