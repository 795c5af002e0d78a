// Moving blocks of pixels to the batch axis and back, which is how old graphs dilate a convolution.
// x is [batch, spatial axes..., other axes...], and amounts are integers [spatial axes, 2].
#pragma once

#include "graph/builder.h"

namespace forerun::import {

Value space_to_batch(Value x, const Ints& block, Value paddings);

// Where x is a convolution of what `space_to_batch` gave, the result is one dilated convolution.
Value batch_to_space(Value x, const Ints& block, Value crops);

}  // namespace forerun::import
