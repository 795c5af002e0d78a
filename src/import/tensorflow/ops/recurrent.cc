// The fused recurrent cells of TensorFlow 1. Each gives all of its gates as results, so they are
// spelt out, and a pass recovers the recurrence where only the states are used.
#include "graph/control_flow.h"
#include "import/tensorflow/call.h"

namespace forerun::import::tensorflow {
namespace {

Value tanh(Value x) { return map(Function::tanh, x); }

// The weights, the three peepholes and the bias are the last five operands. Version 2 has the gates
// in the order i, f, g, o, and other defaults; version 1 has i, g, f, o.
template <int version>
Values lstm_step(const Call& in, Value x, Value cell, Value hidden) {
  const size_t weights = in.size() - 5;
  const Values gates = split(matmul(concat({x, hidden}, 1), in[weights], in[weights + 4]), 1, 4);
  const auto gate = [&](Value sum, Value seen, size_t peephole) {
    return sigmoid(in.flag("use_peephole") ? sum + seen * in[weights + peephole] : sum);
  };
  const Value input = gate(gates[0], cell, 1);
  const Value forget =
      gate(version == 1 ? gates[2] + in.real("forget_bias", 1) : gates[1], cell, 2);
  const Value candidate = tanh(gates[version == 1 ? 1 : 2]);
  Value next = forget * cell + input * candidate;
  if (const float clip = in.real("cell_clip", version == 1 ? 3 : 0); clip > 0) {
    next = clamp(next, -clip, clip);
  }
  const Value output = gate(gates[3], next, 3);
  const Value squashed = tanh(next);
  return {input, next, forget, output, candidate, squashed, output * squashed};
}

// (steps, x [time, batch, features], cell, hidden, ...) The results are zero after those steps.
template <int version>
Values lstm_block(const Call& in) {
  constexpr size_t result_count = 7;
  const Value zeros = broadcast(in.builder().scalar(in[1].dtype(), 0),
                                concat({extent_of(in[1], 0), shape_of(in[2])}, 0));
  Values initial(result_count, zeros);
  initial.insert(initial.end(), {in.builder().scalar(in[0].dtype(), 0), in[2], in[3]});
  Values results = while_loop(
      initial, [&](const Values& state) { return less(state[result_count], in[0]); },
      [&](const Values& state) {
        const Value step = state[result_count];
        const Values now = lstm_step<version>(in, gather(in[1], step), state[result_count + 1],
                                              state[result_count + 2]);
        Values next;
        for (size_t index = 0; index < result_count; ++index) {
          next.push_back(apply(op::ListSet{}, {state[index], step, now[index]}));
        }
        next.insert(next.end(), {step + 1, now[1], now[6]});
        return next;
      });
  results.resize(result_count);
  return results;
}

Values gru_step(const Call& in) {
  const Values gates = split(sigmoid(matmul(concat({in[0], in[1]}, 1), in[2], in[4])), 1, 2);
  const Value candidate = tanh(matmul(concat({in[0], gates[0] * in[1]}, 1), in[3], in[5]));
  return {gates[0], gates[1], candidate, gates[1] * in[1] + (1 - gates[1]) * candidate};
}

}  // namespace

Operators recurrent_operators() {
  static constexpr Operator operators[] = {
      {"BlockLSTM", lstm_block<1>},
      {"BlockLSTMV2", lstm_block<2>},
      {"GRUBlockCell", gru_step},
      {"LSTMBlockCell", [](const Call& in) { return lstm_step<1>(in, in[0], in[1], in[2]); }},
  };
  return operators;
}

}  // namespace forerun::import::tensorflow
