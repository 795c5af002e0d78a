// Top-k for a small k over many lines of floats, one line in each SIMD lane.
#pragma once

#include "kernels/reduce/ranking.h"

namespace forerun::kernels {

// Does the work of `top` and gives true, unless its type or sizes do not suit.
bool try_top_few(const TopK& top, const void* x, void* values, int64_t* indices, Workers workers);

}  // namespace forerun::kernels
