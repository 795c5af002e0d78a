// The innermost loops of reductions.
#pragma once

#include <cstdint>

#include "core/function.h"
#include "forerun/dtype.h"

namespace forerun::kernels {

// Combines `count` lines of `length` elements into as many dense results. With a `stride` of 1 the
// lines are rows, end to end. Otherwise they are neighbouring columns.
struct Fold {
  const void* x;
  void* y;
  int64_t count;
  int64_t length;  // At least 1.
  int64_t stride;
  int64_t divisor;                 // Of each result.
  const float* centers = nullptr;  // For `deviation_fold`, one for each column.
};

using FoldKernel = void (*)(const Fold&);

// The type of a fold's results: float32 for float32, and else the widest of the family.
constexpr DType folded_dtype(DType dtype) {
  if (is_float(dtype)) return dtype == DType::float32 ? dtype : DType::float64;
  return is_unsigned(dtype) ? DType::uint64 : DType::int64;
}

// A mean is a sum here. `squares` squares each float on its way into a sum.
FoldKernel vector_fold(Reduction reduction, bool squares);               // float32
FoldKernel scalar_fold(Reduction reduction, bool squares, DType dtype);  // The other types.
// Sums the squares of each column less its center.
FoldKernel deviation_fold();

}  // namespace forerun::kernels
