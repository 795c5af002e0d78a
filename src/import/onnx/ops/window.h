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

// The last `spatial_axes` axes of a geometry.
std::span<const WindowAxis> used_axes(const WindowGeometry& geometry, int64_t spatial_axes);

// For each axis, the input coordinate that every tap of every window reads, as int64
// [windows, taps]. Those in the padding lie outside the input.
Values tap_coordinates(Builder& builder, std::span<const WindowAxis> axes);

// The same as one index into the flattened input, which is its count of pixels in the padding.
Value tap_indices(Builder& builder, std::span<const WindowAxis> axes);

}  // namespace forerun::import::onnx
