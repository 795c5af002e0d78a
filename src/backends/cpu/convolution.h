// What the lowerings of convolutions share.
#pragma once

#include "backends/cpu/lowering.h"
#include "backends/cpu/weights.h"
#include "kernels/sweep.h"

namespace forerun::cpu {

// The side of the Winograd tile for a convolution of one group, or 0 for a direct product.
int winograd_side(const PackedWeights& weights, const WindowGeometry& window);

// `x` as the sweeps read it. If they need padding, adds the step that makes a padded copy, in which
// each byte of the padding is `fill`.
Buffer padded_input(const kernels::ConvolutionSweeps& plan, Buffer x, Lowering& node,
                    uint8_t fill = 0);

}  // namespace forerun::cpu
