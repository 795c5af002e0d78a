// Dropout, which functions offer as well as layers.
#pragma once

#include "import/keras/call.h"

namespace forerun::import::keras {

// Zeroes that share of x, and scales the rest up. `noise_shape` is null, or has 1 for each axis
// along which elements share their fate.
Value drop_out(Value x, double rate, const Config& noise_shape);

}  // namespace forerun::import::keras
