// Builds a whole recurrent layer: the product of the inputs with their weights, then the
// recurrence.
#pragma once

#include "graph/builder.h"
#include "graph/ops/products.h"

namespace forerun {

// Shapes are as in `op::Recurrent`. All but the first three may be absent.
struct RecurrentOperands {
  Value x;                  // [batch, steps, features]
  Value weights;            // [directions, features, gates * units]
  Value recurrent_weights;  // [directions, width, gates * units]
  Value bias;               // [directions, gates * units]
  Value recurrent_bias;     // [directions, gates * units]
  Value mask;
  Value initial_hidden;
  Value initial_cell;
  Value peepholes;
  Value projection;
};

// Gives the results of `op::Recurrent`.
Values recurrent(const op::Recurrent& op, const RecurrentOperands& in);

// Takes the blocks of the last axis in the given order, which brings a format's gates into ours.
Value reorder_gates(Value x, const Ints& order);

}  // namespace forerun
