// Matrix products: C = activation(A B + bias + residual).
#pragma once

#include <cstdint>

#include "core/function.h"
#include "core/workers.h"
#include "forerun/dtype.h"
#include "kernels/sweep.h"

namespace forerun::kernels {

// B is cut into panels of a few vectors' width. Each is stored by itself as [depth][width], with
// its width filled up with zeros to a whole number of vectors.
//
// A narrow last panel would leave lanes idle, and is folded where the kernels can do that: it is
// stored as [depth / fold][width][fold], and a vector holds several rows of fewer columns.
class PanelLayout {
 public:
  PanelLayout() = default;
  // Every segment of a product starts and ends on a multiple of `run`.
  PanelLayout(int64_t depth, int64_t columns, int64_t run = 1);

  struct Panel {
    int64_t first = 0;  // Its first column. The panel starts at first * depth.
    int64_t columns = 0;
    int64_t width = 0;
    int64_t fold = 1;
  };

  int64_t depth() const { return depth_; }
  int64_t columns() const { return columns_; }
  int64_t panels() const { return panels_; }
  Panel panel(int64_t index) const {
    if (index == panels_ - 1) return last_;
    const int64_t width = std::min(width_, last_.first - index * width_);
    return {index * width_, width, width};
  }
  int64_t widest() const { return std::max(width_, last_.width); }
  // The floats that the packed matrix takes.
  int64_t count() const { return depth_ * (last_.first + last_.width); }

  // Packs the matrix whose element (k, n) is from[k * depth_stride + n * column_stride].
  void pack(const float* from, int64_t depth_stride, int64_t column_stride, float* packed,
            Workers workers = Workers()) const;

 private:
  int64_t depth_ = 0, columns_ = 0, width_ = 0, panels_ = 0;
  Panel last_;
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
