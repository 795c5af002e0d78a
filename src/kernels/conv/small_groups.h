// Grouped convolution in float32 where several groups fit into one vector. A product for each group
// would leave most lanes idle.
#pragma once

#include <cstdint>

#include "kernels/gemm/gemm.h"

namespace forerun::kernels {

// By the inputs and outputs of one group.
bool are_small_groups(int64_t inputs, int64_t outputs);

// `operands.b` is [taps..., group inputs, outputs] as it is.
void convolve_small_groups(const GemmIndexing& indexing, ImplicitGemm::Channels channels,
                           const GemmOperands& operands, Workers workers);

}  // namespace forerun::kernels
