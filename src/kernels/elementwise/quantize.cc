#include "kernels/elementwise/quantize.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/visit_dtype.h"

#define HWY_TARGET_INCLUDE "kernels/elementwise/quantize.cc"
#include <hwy/foreach_target.h>

#include "kernels/integer/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE {

template <class T>
HWY_INLINE Words load_words(const T* from, int64_t count) {
  constexpr hn::Rebind<T, Floats> narrow;
  return hn::PromoteTo(words,
                       count == lanes ? hn::LoadU(narrow, from) : load_first(narrow, from, count));
}

// The scales and the zero points of some elements of a run.
template <class T, bool MayVary>
class Parameters {
 public:
  HWY_INLINE explicit Parameters(const QuantizationRun& run)
      : scale_(splat(*run.scale)),
        zero_(hn::Set(words, *static_cast<const T*>(run.zero_point))),
        scales_(run.scale_varies ? run.scale : nullptr),
        zeros_(run.zero_point_varies ? static_cast<const T*>(run.zero_point) : nullptr) {}

  HWY_INLINE Vector scale(int64_t at, int64_t count) const {
    return MayVary && scales_ != nullptr ? load_some(scales_ + at, count) : scale_;
  }
  HWY_INLINE Words zero(int64_t at, int64_t count) const {
    return MayVary && zeros_ != nullptr ? load_words(zeros_ + at, count) : zero_;
  }

 private:
  Vector scale_;
  Words zero_;
  const float* scales_;
  const T* zeros_;
};

// round(x / scale), within a bound that lets any zero point be added and the sum saturate.
HWY_INLINE Words whole_steps(Vector x, Vector scale, bool ties_away) {
  const Vector steps = hn::Min(hn::Max(x / scale, splat(-1e6F)), splat(1e6F));
  // The float just below a half carries a tie, and nothing less, to the next whole number.
  return nearest(ties_away ? hn::Trunc(steps + hn::CopySignToAbs(splat(0.49999997F), steps))
                           : steps);
}

template <class T, bool MayVary>
void quantize_run(const float* x, QuantizationRun run, bool ties_away, T* q, int64_t count) {
  const Parameters<T, MayVary> parameters(run);
  int64_t at = 0;
  if constexpr (sizeof(T) == 1) {
    const Narrowing narrowing({}, flip_of(dtype_of<T>));
    const Words flip = hn::Set(words, flip_of(dtype_of<T>));
    for (; at + vector_bytes <= count; at += vector_bytes) {
      Four<Words> levels = four_times(hn::Zero(words));
#pragma GCC unroll 4
      for (int v = 0; v < 4; ++v) {
        const int64_t own = at + v * lanes;
        levels.at[v] = whole_steps(load(x + own), parameters.scale(own, lanes), ties_away) +
                       parameters.zero(own, lanes) + flip;
      }
      hn::StoreU(narrowing.in_order(levels), bytes, reinterpret_cast<uint8_t*>(q + at));
    }
  }
  const hn::Rebind<T, Floats> narrow;
  const auto convert = [&](int64_t part) __attribute__((always_inline)) HWY_ATTR {
    const Words steps = whole_steps(load_some(x + at, part), parameters.scale(at, part), ties_away);
    const auto levels = hn::DemoteTo(narrow, steps + parameters.zero(at, part));
    part == lanes ? hn::StoreU(levels, narrow, q + at) : store_first(levels, narrow, q + at, part);
  };
  for (; at + lanes <= count; at += lanes) convert(lanes);
  if (at < count) convert(count - at);
}

template <class T, bool MayVary>
void dequantize_run(const T* q, const QuantizationRun& run, float* x, int64_t count) {
  const Parameters<T, MayVary> parameters(run);
  const auto convert = [&](int64_t at, int64_t part) __attribute__((always_inline)) HWY_ATTR {
    const Words steps = load_words(q + at, part) - parameters.zero(at, part);
    store_some(hn::ConvertTo(floats, steps) * parameters.scale(at, part), x + at, part);
  };
  int64_t at = 0;
#pragma GCC unroll 4
  for (; at + lanes <= count; at += lanes) convert(at, lanes);
  if (at < count) convert(at, count - at);
}

template <class T>
void quantize_narrow(const float* x, QuantizationRun run, bool ties_away, T* q, int64_t count) {
  (run.varies() ? quantize_run<T, true> : quantize_run<T, false>)(x, run, ties_away, q, count);
}

template <class T>
void dequantize_narrow(const T* q, const QuantizationRun& run, float* x, int64_t count) {
  (run.varies() ? dequantize_run<T, true> : dequantize_run<T, false>)(q, run, x, count);
}

}  // namespace forerun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace forerun::kernels {
namespace {

// Floats hold every value of these types exactly. Wider ones, which are biases, go through double.
template <class T>
constexpr bool is_narrow = is_integer(dtype_of<T>) && sizeof(T) <= 2;

float scale_at(const QuantizationRun& run, int64_t index) {
  return run.scale[run.scale_varies ? index : 0];
}

template <class T>
double zero_point_at(const QuantizationRun& run, int64_t index) {
  return static_cast<const T*>(run.zero_point)[run.zero_point_varies ? index : 0];
}

template <class T>
T saturate(double value) {
  using Limits = std::numeric_limits<T>;
  if (value >= static_cast<double>(Limits::max())) return Limits::max();
  return value > static_cast<double>(Limits::min()) ? static_cast<T>(value) : Limits::min();
}

}  // namespace

void quantize(const float* x, const QuantizationRun& run, bool ties_away, DType dtype, void* q,
              int64_t count) {
  visit_dtype(dtype, [&]<class T>(T) {
    if constexpr (is_narrow<T>) {
      FORERUN_DISPATCH(quantize_narrow<T>)(x, run, ties_away, static_cast<T*>(q), count);
    } else if constexpr (is_integer(dtype_of<T>)) {
      for (int64_t i = 0; i < count; ++i) {
        const float steps = x[i] / scale_at(run, i);
        const double whole = ties_away ? std::round(steps) : std::nearbyint(steps);
        static_cast<T*>(q)[i] = saturate<T>(whole + zero_point_at<T>(run, i));
      }
    }
  });
}

void dequantize(DType dtype, const void* q, const QuantizationRun& run, float* x, int64_t count) {
  visit_dtype(dtype, [&]<class T>(T) {
    if constexpr (is_narrow<T>) {
      FORERUN_DISPATCH(dequantize_narrow<T>)(static_cast<const T*>(q), run, x, count);
    } else if constexpr (is_integer(dtype_of<T>)) {
      for (int64_t i = 0; i < count; ++i) {
        const auto value = static_cast<double>(static_cast<const T*>(q)[i]);
        x[i] = static_cast<float>((value - zero_point_at<T>(run, i)) * scale_at(run, i));
      }
    }
  });
}

}  // namespace forerun::kernels
#endif
