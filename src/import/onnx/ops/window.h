// The sliding window that the convolution and pooling operators share.
#pragma once

#include "graph/ops/spatial.h"
#include "import/onnx/call.h"

namespace forerun::import::onnx {

// From the attributes strides, dilations, pads and auto_pad. Every list comes filled in.
op::Window read_window(const Call& node, int64_t spatial_axes);

// Transposes between [batch, channels, spatial...] and [batch, spatial..., channels]. They do not
// wait for the rank of x.
Value channels_last(Value x, int64_t spatial_axes);
Value channels_first(Value x, int64_t spatial_axes);

}  // namespace forerun::import::onnx
