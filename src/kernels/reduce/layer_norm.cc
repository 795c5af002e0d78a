// The variance is taken about the mean, in a pass of its own, so that a large mean costs no digits.
#include <cmath>

#include "kernels/reduce/fold.h"
#include "kernels/reduce/normalize.h"

#define HWY_TARGET_INCLUDE "kernels/reduce/layer_norm.cc"
#include <hwy/foreach_target.h>

#include "kernels/reduce/fold-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE {
namespace {

HWY_FLATTEN void normalize_rows(LayerNorm norm, const float* x, const float* scale,
                                const float* bias, float* y) {
  const FoldKernel find_means = vector_fold(Reduction::mean, false);
  const int64_t length = norm.length;
  const int64_t most = rows_at_a_time(length);
  for (int64_t first = 0; first < norm.rows; first += most) {
    const int64_t batch = std::min(most, norm.rows - first);
    HWY_ALIGN float means[lanes] = {}, gains[lanes];
    if (norm.center) find_means({x, means, batch, length, 1, length});
    const Vector squares =
        fold_rows_abreast<Sum>(batch, length, [&](int64_t row, int64_t index, auto part) HWY_ATTR {
          const Vector deviation = part.get(x + row * length + index) - splat(means[row]);
          return deviation * deviation;
        });
    const Vector variances = squares / splat(static_cast<float>(length));
    store(splat(1) / hn::Sqrt(variances + splat(norm.epsilon)), gains);
    for (int64_t row = 0; row < batch; ++row, x += length, y += length) {
      const Vector mean = splat(means[row]);
      const Vector gain = splat(gains[row]);
      for_vectors(length, [&](int64_t index, auto part) HWY_ATTR {
        const Vector factor = scale != nullptr ? gain * part.get(scale + index) : gain;
        const Vector shift = bias != nullptr ? part.get(bias + index) : splat(0);
        part.put(hn::MulAdd(part.get(x + index) - mean, factor, shift), y + index);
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
void normalize_plainly(LayerNorm norm, const T* x, const T* scale, const T* bias, T* y) {
  const auto length = static_cast<double>(norm.length);
  for (int64_t row = 0; row < norm.rows; ++row, x += norm.length, y += norm.length) {
    double sum = 0;
    for (int64_t i = 0; i < norm.length && norm.center; ++i) sum += x[i];
    const double mean = sum / length;
    double squares = 0;
    for (int64_t i = 0; i < norm.length; ++i) squares += (x[i] - mean) * (x[i] - mean);
    const double gain = 1 / std::sqrt(squares / length + norm.epsilon);
    for (int64_t i = 0; i < norm.length; ++i) {
      const double scaled = (x[i] - mean) * (scale != nullptr ? gain * scale[i] : gain);
      y[i] = static_cast<T>(bias != nullptr ? scaled + bias[i] : scaled);
    }
  }
}

}  // namespace

void layer_norm(DType dtype, const LayerNorm& norm, const void* x, const void* scale,
                const void* bias, void* y, Workers workers) {
  if (norm.length == 0) return;
  const auto run = [&]<class T>(void (*kernel)(LayerNorm, const T*, const T*, const T*, T*),
                                int64_t cost) {
    workers.for_ranges(norm.rows, cost * norm.length,
                       [&](int64_t begin, int64_t end, int /*part*/) {
                         LayerNorm share = norm;
                         share.rows = end - begin;
                         kernel(share, static_cast<const T*>(x) + begin * norm.length,
                                static_cast<const T*>(scale), static_cast<const T*>(bias),
                                static_cast<T*>(y) + begin * norm.length);
                       });
  };
  if (dtype == DType::bfloat16) return run(normalize_plainly<BFloat16>, 200);
  if (dtype == DType::float16) return run(normalize_plainly<Half>, 200);
  if (dtype == DType::float64) return run(normalize_plainly<double>, 30);
  run(FORERUN_DISPATCH(normalize_rows), 2);
}

}  // namespace forerun::kernels
#endif
