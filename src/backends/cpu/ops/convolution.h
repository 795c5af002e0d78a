// What the lowerings of convolutions share.
#pragma once

#include "backends/cpu/lowering.h"
#include "backends/cpu/weights.h"
#include "graph/ops/spatial.h"
#include "kernels/gemm/implicit_gemm.h"

namespace forerun::cpu {

// For a convolution of one group.
kernels::WinogradMethod winograd_method(const PackedWeights& weights, const WindowGeometry& window);

// The fewest that a product with weights of this layout can take.
kernels::ImplicitGemm::Taps taps_for(const kernels::PanelLayout& layout);

// `x` as the products read it. If they need padding, adds the step that makes a padded copy, in
// which each byte of the padding is `fill`.
Buffer padded_input(const kernels::ImplicitGemm& plan, Buffer x, Lowering& node, uint8_t fill = 0);

}  // namespace forerun::cpu
