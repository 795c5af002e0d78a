// The innermost loops of the element-wise engine. Each does one operation on a block of rows.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "core/function.h"
#include "forerun/dtype.h"

namespace forerun::kernels {

// The result may lie exactly on an operand whose elements have the same size.
struct Block {
  struct Source {
    const std::byte* data;
    int64_t row_bytes;  // From the start of one row to that of the next.
    bool repeats;       // Whether a row is one element, which stands for all its columns.
  };

  std::array<Source, 3> sources;
  std::byte* result;
  int64_t result_row_bytes;
  int64_t rows;
  int64_t columns;
  Function function;
};

using BlockKernel = void (*)(const Block&);

// The SIMD kernel of a function on operands of `dtype`, or null where there is none.
BlockKernel vector_kernel(Function::Kind kind, DType dtype);

// The scalar kernel of a function on int64, uint64 or float64, or null where it is not defined.
BlockKernel scalar_kernel(Function::Kind kind, DType dtype);

// clamp(a b + c) on float32, with the bounds of the block's function.
BlockKernel multiply_add_kernel();

// Converts between any two types. Integers wrap. A float is cut towards zero and held to the range
// of the integer type, or of int32 before it wraps to a smaller one; NaN gives 0.
BlockKernel cast_kernel(DType from, DType to);

}  // namespace forerun::kernels
