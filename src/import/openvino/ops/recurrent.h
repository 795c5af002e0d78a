// Runs an IR cell over a whole sequence.
#pragma once

#include "graph/ops/products.h"
#include "import/openvino/operators.h"

namespace forerun::import::openvino {

// The number of states that a layer carries if it is a cell, else 0.
size_t cell_states(const IrLayer& layer);

// `cell` has [batch, steps, features] in place of its first operand. Gives [batch, steps, units],
// and then the last states.
Values run_cell(const Call& cell, op::Recurrent::Direction direction);

}  // namespace forerun::import::openvino
