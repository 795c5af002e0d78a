// PyTorch's number types: their codes, and how they are promoted.
#pragma once

#include <span>

#include "import/torch/item.h"

namespace forerun::import::torch {

// The codes are those of c10::ScalarType. A quantised type gives the type of its integers.
DType dtype_of_code(int64_t code);
int64_t code_of(DType dtype, bool is_quantized = false);
inline constexpr int64_t complex64_code = 9;

// The type in which an operator combines tensors and numbers. A tensor of rank 0, and still more a
// number, counts only if it is of a higher category: boolean, integer or float.
DType common_dtype(std::span<const Item> operands);

// x itself if it holds floats, else x in float32.
Value to_float(Value x);
// The type in which sums are taken: int64 for all integers and booleans.
inline DType sum_dtype(DType dtype) { return is_float(dtype) ? dtype : DType::int64; }

}  // namespace forerun::import::torch
