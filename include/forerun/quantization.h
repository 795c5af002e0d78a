// Real numbers to and from the integers of a quantised input or output.
#pragma once

#include "forerun/export.h"
#include "forerun/tensor.h"
#include "forerun/tensor_info.h"

namespace forerun {

// round(real / scale) + zero_point, kept within the type of `input`.
FORERUN_API Tensor quantized(const Tensor& real, const TensorInfo& input);

// scale * (level - zero_point), as new contiguous float64. Other numbers keep their values.
FORERUN_API Tensor real_values(const Tensor& tensor, const TensorInfo& info);

}  // namespace forerun
