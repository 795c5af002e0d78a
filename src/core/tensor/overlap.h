// Whether tensors share memory.
#pragma once

#include "forerun/tensor.h"

namespace forerun {

// Whether the ranges of memory that two tensors lie in meet.
bool may_overlap(const Tensor& a, const Tensor& b);

// False only where no two elements of the tensor are in one place.
bool may_overlap_itself(const Tensor& tensor);

}  // namespace forerun
