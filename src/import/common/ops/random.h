// Random numbers, which are new each time that their node runs.
#pragma once

#include "graph/builder.h"
#include "import/common/ops/noise.h"

namespace forerun::import {

// A tensor with the extents in `shape`. Each node has a stream of its own, even if seeds are equal.
// `dtype` is a float type. For float16 the result is float32, which the caller rounds at the end.
Value draw(Noise noise, Value shape, DType dtype, uint32_t seed = 0);

}  // namespace forerun::import
