// Random numbers, which are new each time that their node runs.
#pragma once

#include "graph/builder.h"
#include "graph/ops/random.h"

namespace forerun::import {

using Noise = op::Random::Distribution;

// A tensor with the extents in `shape`. `dtype` is a float type. For one of 16 bits the result is
// float32, which the caller rounds at the end. `seed` is the file's own, if it states one; nodes
// draw different numbers even if their seeds are equal.
inline Value draw(Noise noise, Value shape, DType dtype, std::optional<uint64_t> seed = {}) {
  return apply(op::Random{noise, is_short_float(dtype) ? DType::float32 : dtype, seed}, {shape});
}

}  // namespace forerun::import
