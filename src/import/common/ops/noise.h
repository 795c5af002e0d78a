// The tensors of random operators. It stands apart from random.h because the functions on tensors
// and those on a graph's values share names.
#pragma once

#include <cstdint>

#include "forerun/tensor.h"

namespace forerun::import {

enum class Noise : uint8_t {
  uniform,  // In [0, 1).
  normal,   // With mean 0 and deviation 1.
};

Tensor generate(Noise noise, const Shape& shape, DType dtype, uint64_t seed);

}  // namespace forerun::import
