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
HWY_INLINE Vector load_as_floats(const T* from, int64_t count) {
  return hn::ConvertTo(floats,
                       hn::PromoteTo(words, load_first(hn::Rebind<T, Floats>(), from, count)));
}

// Calls body(offset, count, scale, zero_point) for each vector of a run.
template <class T, class Body>
HWY_INLINE void for_vectors(const QuantizationRun& run, int64_t count, const Body& body) {
  const auto* zero_points = static_cast<const T*>(run.zero_point);
  const Vector scale = splat(*run.scale), zero_point = splat(*zero_points);
  int64_t at = 0;
  if (!run.scale_varies && !run.zero_point_varies) {
    for (; at + lanes <= count; at += lanes) body(at, lanes, scale, zero_point);
  }
  for (; at < count; at += lanes) {
    const int64_t part = std::min(lanes, count - at);
    body(at, part, run.scale_varies ? load_first(run.scale + at, part) : scale,
         run.zero_point_varies ? load_as_floats(zero_points + at, part) : zero_point);
  }
}

// round(x / scale), within a bound that lets any zero point be added and the sum saturate.
HWY_INLINE Words whole_steps(Vector x, Vector scale, bool ties_away) {
  const Vector steps = hn::Min(hn::Max(x / scale, splat(-1e6F)), splat(1e6F));
  // The float just below a half carries a tie, and nothing less, to the next whole number.
  return nearest(ties_away ? hn::Trunc(steps + hn::CopySignToAbs(splat(0.49999997F), steps))
                           : steps);
}

template <class T>
void quantize_narrow(const float* x, QuantizationRun run, bool ties_away, T* q, int64_t count) {
  if (sizeof(T) == 1 && !run.scale_varies && !run.zero_point_varies) {
    const Narrowing narrowing({}, flip_of(dtype_of<T>));
    const Vector scale = splat(*run.scale);
    const Words zero =
        hn::Set(words, *static_cast<const T*>(run.zero_point) + flip_of(dtype_of<T>));
    for (; count >= vector_bytes; count -= vector_bytes, x += vector_bytes, q += vector_bytes) {
      Four<Words> levels = four_times(hn::Zero(words));
#pragma GCC unroll 4
      for (int v = 0; v < 4; ++v)
        levels.at[v] = whole_steps(load(x + v * lanes), scale, ties_away) + zero;
      hn::StoreU(narrowing.in_order(levels), bytes, reinterpret_cast<uint8_t*>(q));
    }
  }
  const hn::Rebind<T, Floats> narrow;
  for_vectors<T>(run, count, [=](int64_t at, int64_t part, Vector scale, Vector zero) HWY_ATTR {
    const Words sum = whole_steps(load_first(x + at, part), scale, ties_away) + nearest(zero);
    store_first(hn::DemoteTo(narrow, sum), narrow, q + at, part);
  });
}

template <class T>
void dequantize_narrow(const T* q, const QuantizationRun& run, float* x, int64_t count) {
  for_vectors<T>(run, count, [=](int64_t at, int64_t part, Vector scale, Vector zero) HWY_ATTR {
    store_first((load_as_floats(q + at, part) - zero) * scale, x + at, part);
  });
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
