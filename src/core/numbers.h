// Small contiguous tensors to and from plain numbers: shapes, axes, scales.
#pragma once

#include <span>
#include <vector>

#include "core/sizes.h"
#include "forerun/tensor.h"

namespace forerun {

// The elements of a tensor of any number type. Floats are cut towards zero and saturate.
Ints to_integers(const Tensor& tensor);
std::vector<float> to_floats(const Tensor& tensor);
// The only element of a tensor of any rank.
double to_number(const Tensor& tensor);
int64_t to_integer(const Tensor& tensor);

// A tensor of rank 0. Integer types saturate.
Tensor scalar_tensor(DType dtype, double value);
// An int64 tensor of rank 1.
Tensor integer_tensor(std::span<const int64_t> values);

}  // namespace forerun
