// Values without tensors in them, as vectors of integers. In this form they can be a model's state.
#pragma once

#include "import/torch/trace.h"

namespace forerun::import::torch {

// Numbers that follow from the shapes of the inputs are fixed.
Ints encode_literal(Trace& trace, const Item& item);
Item decode_literal(Heap& heap, const Ints& code);

}  // namespace forerun::import::torch
