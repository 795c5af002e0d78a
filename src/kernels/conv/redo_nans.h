// Mends a convolution that was computed with weights of zero for taps outside its window: such a
// weight makes NaN of an infinity or a NaN that the output should never have seen.
#pragma once

#include <cstdint>

#include "core/window.h"
#include "kernels/gemm/gemm.h"

namespace forerun::kernels {

// Computes each NaN of `operands.c` anew from its own window. `operands.b` is [taps, inputs,
// outputs] as it is, and there is no residual.
void redo_nans(const WindowGeometry& window, int64_t batch, int64_t inputs, int64_t outputs,
               const GemmOperands& operands, Workers workers);

}  // namespace forerun::kernels
