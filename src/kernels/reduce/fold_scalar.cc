#include "core/visit_dtype.h"
#include "kernels/reduce/combine.h"
#include "kernels/reduce/fold.h"

namespace forerun::kernels {
namespace {

// The extreme of a row of integers, in batches that the compiler turns into SIMD code.
constexpr int64_t batch = 16;

template <Reduction How, class T>
T extreme_of(const T* x, int64_t length) {
  T extremes[batch];
  std::copy_n(x + length - batch, batch, extremes);
  for (const T* end = x + length - batch; x < end; x += batch) {
    for (int64_t i = 0; i < batch; ++i) extremes[i] = combine<How>(extremes[i], x[i]);
  }
  T extreme = extremes[0];
  for (const T value : extremes) extreme = combine<How>(extreme, value);
  return extreme;
}

template <class T, Reduction How, bool Squares = false>
void fold(const Fold& given) {
  const Fold work = given;  // A copy, which the results cannot alias.
  const auto take = [x = static_cast<const T*>(work.x)](int64_t index) {
    const auto value = static_cast<Wide<T>>(x[index]);
    return Squares ? value * value : value;
  };
  auto* y = static_cast<Wide<T>*>(work.y);
  for (int64_t line = 0; line < work.count && work.stride == 1; ++line) {
    if constexpr (std::is_integral_v<T> && How >= Reduction::min) {
      if (work.length >= batch) {
        y[line] = extreme_of<How>(static_cast<const T*>(work.x) + line * work.length, work.length);
        continue;
      }
    }
    Wide<T> total = take(line * work.length);
    for (int64_t i = 1; i < work.length; ++i) {
      total = combine<How>(total, take(line * work.length + i));
    }
    y[line] = total;
  }
  for (int64_t row = 0; row < work.length && work.stride > 1; ++row) {
    for (int64_t line = 0; line < work.count; ++line) {
      const Wide<T> value = take(row * work.stride + line);
      y[line] = row == 0 ? value : combine<How>(y[line], value);
    }
  }
  if (How != Reduction::sum || work.divisor == 1) return;
  for (int64_t line = 0; line < work.count; ++line) y[line] /= static_cast<Wide<T>>(work.divisor);
}

}  // namespace

FoldKernel scalar_fold(Reduction reduction, bool squares, DType dtype) {
  return visit_dtype(dtype, [&]<class T>(T) -> FoldKernel {
    if constexpr (!std::is_same_v<T, float>) {
      if (std::is_same_v<T, bool> && reduction >= Reduction::min) {
        return scalar_fold(reduction, squares, DType::uint8);
      }
      if (reduction == Reduction::product) return fold<T, Reduction::product>;
      if (reduction == Reduction::min) return fold<T, Reduction::min>;
      if (reduction == Reduction::max) return fold<T, Reduction::max>;
      if (!squares) return fold<T, Reduction::sum>;
      if constexpr (is_float(dtype_of<T>)) return fold<T, Reduction::sum, true>;
    }
    return nullptr;
  });
}

}  // namespace forerun::kernels
