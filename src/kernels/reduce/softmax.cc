#include <cmath>

#include "kernels/reduce/fold.h"
#include "kernels/reduce/normalize.h"

#define HWY_TARGET_INCLUDE "kernels/reduce/softmax.cc"
#include <hwy/foreach_target.h>

#include "kernels/reduce/fold-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE {
namespace {

// The second pass: exp(x - peak), to be summed. It leaves in `y` what the third pass needs.
//
// For the logarithm the peaks, which each give 1, are counted apart. Terms that would be lost
// beside a 1 then still show in log1p(sum + peaks - 1).
template <class Part>
HWY_INLINE Vector exponentiate(bool logarithm, const float* x, Vector peak, float* y, Part part) {
  const Vector shifted = part.get(x) - peak;
  const Vector grown = quick_exp(shifted);
  part.put(logarithm ? shifted : grown, y);
  return logarithm ? hn::IfThenZeroElse(shifted == splat(0), grown) : grown;
}

HWY_INLINE Vector one_at_peak(Vector shifted) {
  return hn::IfThenElseZero(shifted == splat(0), splat(1));
}

// What the third pass subtracts or multiplies by.
HWY_INLINE Vector correction(bool logarithm, Vector sum, Vector peak_count) {
  return logarithm ? log1p(sum + (peak_count - splat(1))) : splat(1) / sum;
}

template <class Part>
HWY_INLINE void correct(bool logarithm, const float* left, Vector by, float* y, Part part) {
  part.put(logarithm ? part.get(left) - by : part.get(left) * by, y);
}

HWY_NOINLINE HWY_FLATTEN void softmax_columns(const float* x, float* y, int64_t width,
                                              int64_t length, int64_t stride, bool logarithm) {
  HWY_ALIGN float peaks[widest_strip], sums[widest_strip];
  vector_fold(Reduction::max, false)({x, peaks, width, length, stride, 1});
  fold_columns<Sum>(length, width, sums, [&](int64_t row, int64_t column, auto part) HWY_ATTR {
    const int64_t at = row * stride + column;
    return exponentiate(logarithm, x + at, part.get(peaks + column), y + at, part);
  });
  float* const peak_counts = peaks;
  if (logarithm) {
    fold_columns<Sum>(length, width, peak_counts,
                      [&](int64_t row, int64_t column, auto part)
                          HWY_ATTR { return one_at_peak(part.get(y + row * stride + column)); });
  }
  for_vectors(width, [&](int64_t column, auto part) HWY_ATTR {
    store(correction(logarithm, part.get(sums + column), part.get(peak_counts + column)),
          sums + column);
  });
  for (int64_t row = 0; row < length; ++row, y += stride) {
    for_vectors(width, [&](int64_t column, auto part) HWY_ATTR {
      correct(logarithm, y + column, load(sums + column), y + column, part);
    });
  }
}

HWY_FLATTEN void softmax_rows(const float* x, float* y, int64_t rows, int64_t length,
                              bool logarithm) {
  if (length <= short_row) {
    return for_planes(x, rows, length, [&](float* planes, int64_t first, int64_t width) {
      softmax_columns(planes, planes, width, length, widest_strip, logarithm);
      const CopyAxis axes[] = {{width, 1, length}, {length, widest_strip, 1}};
      StridedCopy(sizeof(float), axes)(planes, y + first * length);
    });
  }
  const FoldKernel find_peaks = vector_fold(Reduction::max, false);
  const int64_t most = rows_at_a_time(length);
  // Between the passes short rows lie apart, as a load that overlaps a partial store has to wait.
  HWY_ALIGN float buffer[floats_at_a_time + lanes * lanes];
  const int64_t pitch = round_up(length, lanes);
  for (int64_t first = 0; first < rows; first += most, x += most * length, y += most * length) {
    const int64_t batch = std::min(most, rows - first);
    HWY_ALIGN float peaks[lanes], corrections[lanes];
    float* between = most > 1 ? buffer : y;
    find_peaks({x, peaks, batch, length, 1, 1});
    const Vector sums =
        fold_rows<Sum>(batch, length, [&](int64_t row, int64_t index, auto part) HWY_ATTR {
          const int64_t at = row * length + index;
          __builtin_prefetch(x + at + most * length);
          __builtin_prefetch(y + at);
          return exponentiate(logarithm, x + at, splat(peaks[row]), between + row * pitch + index,
                              part);
        });
    const auto read_peak = [&](int64_t row, int64_t index, auto part) HWY_ATTR {
      return one_at_peak(part.get(between + row * pitch + index));
    };
    const Vector peak_counts = logarithm ? fold_rows<Sum>(batch, length, read_peak) : splat(0);
    store(correction(logarithm, sums, peak_counts), corrections);
    for (int64_t row = 0; row < batch; ++row) {
      const Vector by = splat(corrections[row]);
      for_vectors(length, [&](int64_t index, auto part) HWY_ATTR {
        correct(logarithm, between + row * pitch + index, by, y + row * length + index, part);
      });
    }
  }
}

}  // namespace
}  // namespace forerun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace forerun::kernels {
namespace {

template <class T>
void softmax_plainly(const T* x, T* y, int64_t width, int64_t length, int64_t stride,
                     bool logarithm) {
  for (int64_t column = 0; column < width; ++column) {
    const int64_t end = column + length * stride;
    double peak = -HUGE_VAL;
    double sum = 0;  // Of the terms below the peak.
    double more_peaks = -1;
    for (int64_t i = column; i < end; i += stride) peak = std::max<double>(peak, x[i]);
    for (int64_t i = column; i < end; i += stride) {
      (x[i] - peak == 0 ? more_peaks : sum) += std::exp(x[i] - peak);
    }
    const double log_total = std::log1p(sum + more_peaks);
    for (int64_t i = column; i < end; i += stride) {
      const double share = x[i] - peak - log_total;
      y[i] = static_cast<T>(logarithm ? share : std::exp(share));
    }
  }
}

template <class T, class Kernel>
void softmax_strips(Kernel kernel, int64_t cost, const void* x, void* y, Lines lines,
                    bool logarithm, Workers workers) {
  for_strips(lines.outer, lines.inner, cost * lines.length, workers,
             [&](int64_t group, int64_t column, int64_t width) {
               const int64_t start = group * lines.length * lines.inner + column;
               kernel(static_cast<const T*>(x) + start, static_cast<T*>(y) + start, width,
                      lines.length, lines.inner, logarithm);
             });
}

}  // namespace

void softmax(DType dtype, const void* x, void* y, Lines lines, bool logarithm, Workers workers) {
  if (lines.length == 0) return;
  if (dtype == DType::float16) {
    softmax_strips<Half>(softmax_plainly<Half>, 200, x, y, lines, logarithm, workers);
  } else if (dtype == DType::bfloat16) {
    softmax_strips<BFloat16>(softmax_plainly<BFloat16>, 200, x, y, lines, logarithm, workers);
  } else if (dtype == DType::float64) {
    softmax_strips<double>(softmax_plainly<double>, 200, x, y, lines, logarithm, workers);
  } else if (lines.inner != 1) {
    softmax_strips<float>(FORERUN_DISPATCH(softmax_columns), 3, x, y, lines, logarithm, workers);
  } else {
    const auto kernel = FORERUN_DISPATCH(softmax_rows);
    workers.for_ranges(
        lines.outer, 3 * lines.length, [&](int64_t begin, int64_t end, int /*part*/) {
          const int64_t start = begin * lines.length;
          kernel(static_cast<const float*>(x) + start, static_cast<float*>(y) + start, end - begin,
                 lines.length, logarithm);
        });
  }
}

}  // namespace forerun::kernels
#endif
