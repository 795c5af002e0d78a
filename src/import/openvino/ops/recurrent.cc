// Recurrent cells, and the layers that run one over a sequence.
#include "import/openvino/ops/recurrent.h"

#include <algorithm>

#include "graph/recurrent.h"
#include "import/common/ops/lookup.h"

namespace forerun::import::openvino {
namespace {

RecurrentCell::Kind kind_of(const IrLayer& layer) {
  return layer.key.starts_with("lstm")  ? RecurrentCell::lstm
         : layer.key.starts_with("gru") ? RecurrentCell::gru
                                        : RecurrentCell::simple;
}

Function activation(std::string_view name) {
  const std::string lower = lower_case(name);
  if (lower == "sigmoid") return {Function::sigmoid};
  if (lower == "tanh") return {Function::tanh};
  if (lower == "relu") return Function::relu();
  unsupported(R"(the activation "{}" is not supported)", name);
}

RecurrentCell read_cell(const Call& call) {
  // None of the functions that OpenVINO offers has a coefficient.
  call.ignore("activation_alpha activation_beta activations_alpha activations_beta");
  if (call.flag("input_forget")) unsupported("coupled input and forget gates are not supported");
  RecurrentCell cell{.kind = kind_of(call.layer()),
                     .reset_after = call.flag("linear_before_reset"),
                     .gate_clip = call.real("clip", 0)};
  std::vector<Function*> functions{&cell.gate, &cell.candidate, &cell.output};
  if (cell.kind == RecurrentCell::simple) functions = {&cell.candidate};
  const std::vector<std::string> names = call.texts("activations");
  for (size_t at = 0; at < std::min(names.size(), functions.size()); ++at) {
    *functions[at] = activation(names[at]);
  }
  return cell;
}

// The file's order of an LSTM's gates, as the places of i, f, c and o in it.
Ints lstm_gate_order(const Call& call) {
  constexpr std::string_view formats[] = {"fico", "icof", "ifco", "ifoc", "iofc"};
  const std::string_view format =
      formats[call.choice("weights_format", {"fico", "icof", "ifco", "ifoc", "iofc"})];
  Ints order;
  for (const char gate : {'i', 'f', 'c', 'o'})
    order.push_back(static_cast<int64_t>(format.find(gate)));
  return order;
}

// Reads the weights: operands from `first` on, with [gates * units, inputs] for each direction, or
// in a legacy layer one blob whose rows hold the input's weights and then the state's.
void read_weights(const Call& call, const op::Recurrent& op, size_t first, RecurrentOperands& in) {
  const int64_t units = call.integer("hidden_size"), directions = op.directions();
  if (units < 1) invalid("its hidden_size is {}", units);
  const int64_t rows = checked_multiply(op.cell.gates(), units);
  const auto matrix = [&](Value weights) {
    return transpose(reshape(weights, {directions, rows, -1}), {0, 2, 1});
  };
  if (call.legacy()) {
    const Value both = matrix(call.weights());
    in.weights = slice(both, 1, 0, -units);
    in.recurrent_weights = slice(both, 1, -units, to_end);
    in.bias = call.blob("biases");
  } else {
    in.weights = matrix(call[first]);
    in.recurrent_weights = matrix(call[first + 1]);
    in.bias = call.optional(first + 2);
  }
  if (in.bias) in.bias = reshape(in.bias, {directions, -1});
  if (in.bias && op.cell.reset_after) {
    // A fourth block is the candidate's recurrent bias.
    const Value last = slice(in.bias, 1, rows, to_end);
    in.recurrent_bias = pad(last, {0, rows - units}, {0, 0});
    in.bias = slice(in.bias, 1, 0, rows);
  }
  if (op.cell.kind != RecurrentCell::lstm) return;
  for (Value* gates : {&in.weights, &in.recurrent_weights, &in.bias}) {
    if (*gates) *gates = reorder_gates(*gates, lstm_gate_order(call));
  }
  // The first version of the layers has peepholes, in the order i, o, f and nearly always zero.
  if (const Value peepholes = call.optional(first + 3);
      peepholes && reduce_all(Reduction::max, map(Function::abs, peepholes)).number() != 0.0) {
    in.peepholes = reshape(reorder_gates(peepholes, {0, 2, 1}), {directions, 3, units});
  }
}

Values single_step(const Call& call) {
  Values operands = call.operands();
  const Value x = unsqueeze(call[0], {1});
  operands[0] = x;
  const Values results = run_cell(call.with(operands), op::Recurrent::forward);
  return {results.begin() + 1, results.end()};
}

op::Recurrent::Direction read_direction(const Call& call) {
  constexpr op::Recurrent::Direction directions[] = {op::Recurrent::forward,
                                                     op::Recurrent::backward,
                                                     op::Recurrent::backward, op::Recurrent::both};
  return directions[call.choice("direction", {"forward", "reverse", "backward", "bidirectional"})];
}

// A legacy sequence has the operands of a cell, and its steps on `axis`.
Values legacy_sequence(const Call& call) {
  const op::Recurrent::Direction direction = read_direction(call);
  if (direction == op::Recurrent::both) unsupported("a legacy sequence runs in one direction only");
  const int64_t axis = call.choice("axis", {"1", "0"}) == 0 ? 1 : 0;
  Values operands = call.operands();
  const Value x = move_axis(call[0], axis, 1);
  operands[0] = x;
  Values results = run_cell(call.with(operands), direction);
  results[0] = move_axis(results[0], 1, axis);
  return results;
}

// States are [batch, directions, units], and the sequence is [batch, directions, steps, units].
Values sequence(const Call& call) {
  if (call.legacy()) return legacy_sequence(call);
  const op::Recurrent op{read_cell(call), read_direction(call), true};
  const size_t states = op.cell.kind == RecurrentCell::lstm ? 2 : 1;
  RecurrentOperands in{.x = call[0], .initial_hidden = transpose(call[1], {1, 0, 2})};
  if (states == 2) in.initial_cell = transpose(call[2], {1, 0, 2});
  const Value lengths = unsqueeze(call.vector(1 + states), {1});
  in.mask = less(count_up(extent_of(in.x, 1)), lengths);
  if (reduce_all(Reduction::min, in.mask).number() == 1.0) in.mask = {};
  read_weights(call, op, 2 + states, in);

  Values results = recurrent(op, in);
  results[0] = transpose(split_axis(results[0], 2, {op.directions(), -1}), {0, 2, 1, 3});
  for (size_t at = 1; at < results.size(); ++at) {
    // A sequence without steps ends in zeros, and not in its initial state.
    if (in.mask) results[at] = select(greater(lengths, 0), results[at], 0);
    results[at] = transpose(results[at], {1, 0, 2});
  }
  return results;
}

}  // namespace

size_t cell_states(const IrLayer& layer) {
  return layer.key == "lstmcell" ? 2 : layer.key == "grucell" || layer.key == "rnncell" ? 1 : 0;
}

Values run_cell(const Call& cell, op::Recurrent::Direction direction) {
  const op::Recurrent op{read_cell(cell), direction};
  const size_t states = op.cell.kind == RecurrentCell::lstm ? 2 : 1;
  RecurrentOperands in{.x = cell[0]};
  if (cell.optional(1)) in.initial_hidden = unsqueeze(cell[1], {0});
  if (cell.optional(2) && states == 2) in.initial_cell = unsqueeze(cell[2], {0});
  read_weights(cell, op, 1 + states, in);
  Values results = recurrent(op, in);
  for (size_t at = 1; at < results.size(); ++at) results[at] = squeeze(results[at], {0});
  return results;
}

Operators recurrent_operators() {
  static constexpr Operator table[] = {
      {"GRUCell", single_step},  {"GRUSequence", sequence, "axis"},
      {"LSTMCell", single_step}, {"LSTMSequence", sequence, "axis"},
      {"RNNCell", single_step},  {"RNNSequence", sequence, "axis"},
  };
  return table;
}

}  // namespace forerun::import::openvino
