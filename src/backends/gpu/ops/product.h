// A batch of matrix products, which is also what a convolution is.
#pragma once

#include <cstdint>
#include <optional>

#include "core/sizes.h"
#include "core/window.h"
#include "forerun/shape.h"

namespace forerun::gpu {

// Where the elements of a batch of matrices lie.
struct Matrices {
  int64_t row_stride = 0;
  int64_t column_stride = 1;
  Strides batch_strides;

  // Matrices of [rows, columns], one after the other, whose `own_batch` broadcasts to `batch`.
  static Matrices dense(const Shape& own_batch, const Shape& batch, int64_t rows, int64_t columns,
                        bool transposed = false) {
    Strides strides = broadcast_strides(own_batch, row_major_strides(own_batch), batch);
    for (int64_t& stride : strides) stride *= rows * columns;
    return transposed ? Matrices{1, rows, strides} : Matrices{columns, 1, strides};
  }
};

// c [rows, columns] = a [rows, depth] b [depth, columns] for each index of `batch`. The matrices of
// c fill their tensor, and their columns lie side by side.
struct Product {
  Shape batch;
  int64_t rows = 0;
  int64_t depth = 0;
  int64_t columns = 0;
  Matrices a, b, c;
  // With a window, `a` is channels-last images whose pixels are `a.row_stride` apart, and a row of
  // the product is the channels under all taps of one output pixel.
  std::optional<WindowGeometry> window;

  int64_t result_count() const { return batch.count() * rows * columns; }
  int64_t channels() const { return window ? depth / window->taps() : depth; }
  double flops() const {
    return 2 * static_cast<double>(result_count()) * static_cast<double>(depth);
  }
};

}  // namespace forerun::gpu
