// What the lowerings of convolutions share.
#pragma once

#include <optional>
#include <span>

#include "backends/cpu/lowering.h"
#include "backends/cpu/weights.h"
#include "graph/ops/spatial.h"
#include "kernels/gemm/sweep.h"

namespace forerun::cpu {

// The side of the Winograd tile for a convolution of one group, or 0 for a direct product.
int winograd_side(const PackedWeights& weights, const WindowGeometry& window);

// The window with its padding listed, if that does not depend on extents that are free.
std::optional<op::Window> listed_window(const op::Window& window, std::span<const WindowAxis> axes);

// `x` as the sweeps read it. If they need padding, adds the step that makes a padded copy, in which
// each byte of the padding is `fill`.
Buffer padded_input(const kernels::ConvolutionSweeps& plan, Buffer x, Lowering& node,
                    uint8_t fill = 0);

}  // namespace forerun::cpu
