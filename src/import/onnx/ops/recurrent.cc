// LSTM, GRU and RNN.
#include <algorithm>
#include <cctype>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/recurrent.h"
#include "import/onnx/operators.h"
#include "import/onnx/ops/axes.h"

namespace forerun::import::onnx {
namespace {

// The functions that the attribute lists. Each takes the next alpha and beta if it has any.
std::vector<Function> read_activations(const Call& node) {
  std::vector<float> alphas = node.reals("activation_alpha");
  std::vector<float> betas = node.reals("activation_beta");
  const auto take = [](std::vector<float>& numbers, float fallback) {
    if (numbers.empty()) return fallback;
    const float first = numbers.front();
    numbers.erase(numbers.begin());
    return first;
  };
  const auto read = [&](const std::string& name) -> Function {
    if (name == "sigmoid") return {Function::sigmoid};
    if (name == "tanh") return {Function::tanh};
    if (name == "relu") return Function::relu();
    if (name == "softsign") return {Function::softsign};
    if (name == "softplus") return {Function::softplus};
    if (name == "leakyrelu") return {Function::leaky_relu, take(alphas, 0.01F)};
    if (name == "elu") return {Function::elu, take(alphas, 1)};
    if (name == "hardsigmoid")
      return {Function::hard_sigmoid, take(alphas, 0.2F), take(betas, 0.5F)};
    if (name == "affine" && take(alphas, 1) == 1 && take(betas, 0) == 0) return {};
    unsupported("the activation \"{}\" is not supported", name);
  };
  std::vector<Function> functions;
  for (std::string name : node.texts("activations")) {
    for (char& letter : name)
      letter = static_cast<char>(std::tolower(static_cast<uint8_t>(letter)));
    functions.push_back(read(name));
  }
  return functions;
}

op::Recurrent read_recurrent(const Call& node, RecurrentCell::Kind kind) {
  const int direction = node.choice("direction", {"forward", "reverse", "bidirectional"});
  op::Recurrent op{.cell = {.kind = kind,
                            .reset_after = node.integer("linear_before_reset", 0) != 0,
                            .gate_clip = node.real("clip", 0)},
                   .direction = static_cast<op::Recurrent::Direction>(direction),
                   .zero_masked = true};
  if (node.flag("input_forget")) unsupported("input_forget is not supported");

  std::vector<Function*> slots{&op.cell.candidate};
  if (kind != RecurrentCell::simple) slots.insert(slots.begin(), &op.cell.gate);
  if (kind == RecurrentCell::lstm) slots.push_back(&op.cell.output);
  const std::vector<Function> functions = read_activations(node);
  if (functions.empty()) return op;
  const size_t needed = slots.size() * op.directions();
  if (functions.size() < needed)
    invalid("{} activations are listed, expected {}", functions.size(), needed);
  for (size_t index = 0; index < needed; ++index) {
    if (index < slots.size()) *slots[index] = functions[index];
    if (functions[index] != functions[index % slots.size()]) {
      unsupported("activations that differ between the directions are not supported");
    }
  }
  return op;
}

template <RecurrentCell::Kind kind>
Results lower_recurrent(const Call& node) {
  enum Input : uint8_t { x, weights, recurrent_weights, biases, lengths, hidden, cell, peepholes };
  const op::Recurrent op = read_recurrent(node, kind);
  const bool batch_first = node.flag("layout");
  const auto swap_if = [](bool swap, Value value) {
    return value && swap ? transpose(value, {1, 0, 2}) : value;
  };
  // An LSTM's gates come as i, o, f, c.
  const auto our_gates = [](Value value) {
    return kind == RecurrentCell::lstm ? reorder_gates(value, {0, 2, 3, 1}) : value;
  };
  RecurrentOperands in{
      .x = swap_if(!batch_first, node[x]),
      .weights = our_gates(transpose(node[weights], {0, 2, 1})),
      .recurrent_weights = our_gates(transpose(node[recurrent_weights], {0, 2, 1})),
      .initial_hidden = swap_if(batch_first, node[hidden]),
      .initial_cell = swap_if(batch_first, node[cell])};
  if (node[biases]) {
    const Values halves = split(node[biases], -1, 2);
    in.bias = our_gates(halves[0]);
    in.recurrent_bias = our_gates(halves[1]);
  }
  if (node[lengths]) {
    in.mask = less(positions(in.x, 1), unsqueeze(cast(node[lengths], DType::int64), {1}));
  }
  if (node[peepholes])
    in.peepholes = split_axis(reorder_gates(node[peepholes], {0, 2, 1}), 1, {3, -1});

  Values results = recurrent(op, in);
  results[0] = split_axis(results[0], 2, {op.directions(), -1});
  if (!batch_first) results[0] = transpose(results[0], {1, 2, 0, 3});
  for (size_t state = 1; state < results.size(); ++state) {
    // A sequence without steps ends in zeros, and not in its initial state.
    if (node[lengths] && (node[hidden] || node[cell])) {
      results[state] = select(greater(unsqueeze(node[lengths], {1}), 0), results[state], 0);
    }
    results[state] = swap_if(batch_first, results[state]);
  }
  return results;
}

}  // namespace

Operators recurrent_operators() {
  // The weights' shapes say what `hidden_size` says.
  static constexpr Operator table[] = {
      {"GRU", lower_recurrent<RecurrentCell::gru>, "hidden_size"},
      {"LSTM", lower_recurrent<RecurrentCell::lstm>, "hidden_size"},
      {"RNN", lower_recurrent<RecurrentCell::simple>, "hidden_size"},
  };
  return table;
}

}  // namespace forerun::import::onnx
