// Recognises one step of a recurrent cell in plain arithmetic.
#pragma once

#include <vector>

#include "graph/ops/products.h"
#include "passes/loops/affine_form.h"

namespace forerun::passes {

struct CellStep {
  RecurrentCell cell;
  Value x;
  Value hidden;
  Value state;  // An LSTM's c, before and after the step.
  Value next_state;
  // In the order of `RecurrentCell`. Each has the product of x and then that of `hidden`.
  std::vector<AffineForm> gates;
  std::vector<float> recurrent_bias;  // The candidate's, in a GRU with `reset_after`.

  // The ways to read `output` as the next hidden state. There are two where the arithmetic does not
  // tell x from the hidden state.
  static std::vector<CellStep> readings(Value output);

  // The matrices to whose rows the step's operands are broadcast.
  Values spreads() const;
  bool has_weights_of(const CellStep& other) const;

  struct Results {
    Value sequence;  // [batch, steps, units]
    Value hidden;    // [batch, units]
    Value state;
  };
  // The cell over a sequence [batch, steps, features]. Only an LSTM has a state. The batches of
  // all operands broadcast.
  Results run(op::Recurrent::Direction direction, Value sequence, Value first_hidden,
              Value first_state, Value mask = {}) const;
};

}  // namespace forerun::passes
