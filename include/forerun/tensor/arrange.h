// Transposes, joins and splits tensors. An axis may count from the back.
#pragma once

#include <cstdint>
#include <vector>

#include "forerun/export.h"
#include "forerun/tensor.h"

namespace forerun {

// A copy of `x.permute(axes)`, in the layout of `x`.
FORERUN_API Tensor transpose(const Tensor& x, const Shape& axes);
FORERUN_API void transpose(const Tensor& x, const Shape& axes, const Tensor& out);

// The parts must have one type. The result has the layout of the first.
FORERUN_API Tensor concatenate(const std::vector<Tensor>& parts, int axis);

// Views of `count` equal parts, or of parts with the given extents along the axis.
FORERUN_API std::vector<Tensor> split(const Tensor& x, int64_t count, int axis);
FORERUN_API std::vector<Tensor> split_sizes(const Tensor& x, const std::vector<int64_t>& sizes,
                                            int axis);

}  // namespace forerun
