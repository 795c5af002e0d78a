#include "import/common/ops/noise.h"

#include "forerun/tensor/create.h"

namespace forerun::import {

Tensor generate(Noise noise, const Shape& shape, DType dtype, uint64_t seed) {
  return noise == Noise::uniform ? uniform(shape, 0, 1, seed, dtype)
                                 : normal(shape, 0, 1, seed, dtype);
}

}  // namespace forerun::import
