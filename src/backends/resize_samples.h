// Works out which inputs each output of a resize reads, and with what weights, for any back end.
#pragma once

#include <array>

#include "core/axis_samples.h"
#include "graph/ops/spatial.h"

namespace forerun {

// The samples of depth, height and width. A resize of fewer axes leaves the first ones as they are.
// `x` and `result` are channels-last shapes, and `scales` is null where the op has none.
//
// A sample on the border of two pixels falls to one side by its rounding, so positions are computed
// in float32 as the frameworks do: divided by the scale if there is one, as in ONNX Runtime and
// OpenVINO, and otherwise multiplied by input / output, as in TensorFlow and PyTorch.
std::array<AxisSamples, 3> resize_samples(const op::Resize& op, const Shape& x, const Shape& result,
                                          const Tensor* scales);

}  // namespace forerun
