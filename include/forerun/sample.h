// Made-up inputs, for timing and comparing models.
#pragma once

#include <cstdint>

#include "forerun/export.h"
#include "forerun/tensor.h"
#include "forerun/tensor_info.h"

namespace forerun {

// The shape of `input`, with a free first extent as 1 and any other as 32. Throws if the rank is
// open.
FORERUN_API Shape sample_shape(const TensorInfo& input);

// Random values that suit `input` and follow from `seed`: floats from -1 to 1, 8-bit and quantised
// integers over their whole range, other integers 0 or 1, and a few words as text. With a
// `table_size`, they are indices below it.
FORERUN_API Tensor sample_input(const TensorInfo& input, const Shape& shape, uint64_t seed = 0,
                                int64_t table_size = 0);

}  // namespace forerun
