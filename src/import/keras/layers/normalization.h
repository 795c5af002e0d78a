// The pieces of normalisation that other layers and operators use too.
#pragma once

#include "import/keras/call.h"

namespace forerun::import::keras {

// x / sqrt(max(sum of x * x, floor))
Value unit_length(Value x, const Ints& axes, double floor = 1e-12);

// Over `axes`, and keeps them.
Value variance_of(Value x, const Ints& axes);

}  // namespace forerun::import::keras
