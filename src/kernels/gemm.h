// Matrix products: C = activation(A B + bias + residual).
#pragma once

#include <cstdint>

#include "core/function.h"
#include "core/workers.h"
#include "forerun/dtype.h"
#include "kernels/sweep.h"

namespace forerun::kernels {

// B is cut into panels of equal width, of which the last may be narrower. Each is stored by itself
// as [depth][width], with its width filled up with zeros to a whole number of vectors.
class PanelLayout {
 public:
  PanelLayout() = default;
  PanelLayout(int64_t depth, int64_t columns);

  struct Panel {
    int64_t first;  // Its first column. The panel starts at first * depth.
    int64_t columns;
    int64_t width;
  };

  int64_t depth() const { return depth_; }
  int64_t columns() const { return columns_; }
  int64_t panels() const { return panels_; }
  Panel panel(int64_t index) const {
    const int64_t first = index * width_;
    return {first, std::min(width_, columns_ - first), std::min(width_, padded_ - first)};
  }
  // The floats that the packed matrix takes.
  int64_t count() const { return depth_ * padded_; }

  // Packs the matrix whose element (k, n) is from[k * depth_stride + n * column_stride].
  void pack(const float* from, int64_t depth_stride, int64_t column_stride, float* packed,
            Workers workers = Workers()) const;

 private:
  int64_t depth_ = 0, columns_ = 0, padded_ = 0, width_ = 0, panels_ = 0;
};

struct GemmOperands {
  const float* a = nullptr;
  const float* b = nullptr;         // Packed.
  const float* bias = nullptr;      // One for each column, or null.
  const float* residual = nullptr;  // Laid out as C, which it may be. Or null.
  float* c = nullptr;
  Function activation;
};

void gemm(const Sweep& sweep, const PanelLayout& layout, const GemmOperands& operands,
          Workers workers = Workers());

// Rows [first_row, end_row) of that product alone, on the calling thread.
void gemm_rows(const Sweep& sweep, const PanelLayout& layout, const GemmOperands& operands,
               int64_t first_row, int64_t end_row);

// What a product costs, in the unit of `Workers`. With few rows, reading B is most of it.
constexpr int64_t gemm_cost(int64_t rows, int64_t depth, int64_t columns) {
  return (rows + 2) * (depth + 4) * columns / 8 + 1;
}

// The product in float64 or an integer type, with B as it is.
struct PlainGemmOperands {
  DType dtype;
  const void* a;
  const void* b;
  int64_t depth_stride;
  int64_t column_stride;
  const void* bias;
  void* c;
};

void plain_gemm(const Sweep& sweep, int64_t columns, const PlainGemmOperands& operands,
                Workers workers = Workers());

}  // namespace forerun::kernels
