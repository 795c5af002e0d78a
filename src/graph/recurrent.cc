#include "graph/recurrent.h"

#include "graph/arithmetic.h"
#include "graph/arrange.h"

namespace forerun {

Values recurrent(const op::Recurrent& op, const RecurrentOperands& in) {
  // The recurrent bias adds to the other, except where the reset gate multiplies it.
  Value bias = in.bias;
  Value candidate_bias;
  if (Value added = in.recurrent_bias) {
    if (op.cell.kind == RecurrentCell::gru && op.cell.reset_after) {
      const Values gates = split(added, -1, 3);
      candidate_bias = gates[2];
      added = concat({gates[0], gates[1], full_like(gates[2], 0)}, -1);
    }
    bias = bias ? bias + added : added;
  }
  const Value weights = merge_axes(transpose(in.weights, {1, 0, 2}), 1);
  const Value inputs = matmul(in.x, weights, bias ? merge_axes(bias, 0) : bias);
  return in.x.builder().add(op, {inputs, in.recurrent_weights, candidate_bias, in.mask,
                                 in.initial_hidden, in.initial_cell, in.peepholes, in.projection});
}

Value reorder_gates(Value x, const Ints& order) {
  const Values gates = split(x, -1, std::ssize(order));
  Values reordered;
  for (const int64_t gate : order) reordered.push_back(gates.at(gate));
  return concat(reordered, -1);
}

}  // namespace forerun
