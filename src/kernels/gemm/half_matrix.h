// A float32 product with weights that are stored, and kept, as float16. With few rows a product is
// bound by reading its weights, so this takes half the time and loses nothing.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/function.h"
#include "core/threads/workers.h"
#include "forerun/dtype.h"

namespace forerun::kernels {

// The weights lie in panels [depth][panel_width], of which the last is filled up with zeros.
struct HalfMatrix {
  int64_t depth;
  int64_t columns;

  // Whether the CPU widens halves in one instruction.
  static bool is_fast();

  size_t packed_bytes() const;
  // Packs the matrix whose element (k, n) is from[k * depth_stride + n * column_stride].
  void pack(const Half* from, int64_t depth_stride, int64_t column_stride, Half* packed) const;

  // y = activation(x weights + bias). The bias may be null.
  struct Operands {
    const float* x;
    int64_t rows;
    const Half* packed;
    const float* bias;
    Function activation;
    float* y;
  };
  void multiply(const Operands& operands, Workers workers) const;
};

}  // namespace forerun::kernels
