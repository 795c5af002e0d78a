// Checks a caller's tensor against a model's input, and converts it where users expect that.
#pragma once

#include "forerun/tensor.h"
#include "forerun/tensor_info.h"

namespace forerun {

// Throws a usage error that says what was expected, unless the tensor has a shape that fits.
void check_input_shape(const TensorInfo& input, const Tensor& tensor);

// The tensor in the input's number type. Any number becomes a float. An integer or boolean input
// takes only values that it holds exactly.
Tensor convert_input(const TensorInfo& input, const Tensor& tensor);

}  // namespace forerun
