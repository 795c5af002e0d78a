// Windows whose taps are read one by one, where no core op slides them. Shapes must be static, and
// tensors have their channels first.
#pragma once

#include <span>

#include "graph/builder.h"
#include "graph/ops/spatial.h"

namespace forerun::import {

// The last `spatial_axes` axes of a geometry.
std::span<const WindowAxis> used_axes(const WindowGeometry& geometry, int64_t spatial_axes);

// For each tap of each window its index into the flattened pixels, as int64 [windows, taps]. In the
// padding that is the count of pixels.
Value tap_indices(Builder& builder, std::span<const WindowAxis> axes);

// What the taps read, as [batch, channels, windows, taps], with `fill` in the padding.
Value read_taps(Value x, const op::Pool& window, double fill);

// The index of each window's largest pixel within its channel, as [batch, channels, windows].
Value largest_taps(Value x, const op::Pool& window);

// A convolution whose taps are moved by offsets and then sampled linearly.
struct Deformation {
  op::Window window;
  int64_t groups = 1;
  int64_t offset_groups = 1;
  // Whether a sample less than a pixel outside x fades towards zero. Otherwise it is 0 before the
  // first pixel, and takes the edge after the last.
  bool fades = true;
};

// The offsets are [batch, offset_groups * taps * spatial axes, windows...]. The mask, which may be
// absent, has a factor for each offset.
Value convolve_deformed(Value x, Value weights, Value offsets, Value mask,
                        const Deformation& deformation);

}  // namespace forerun::import
