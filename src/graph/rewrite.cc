#include "graph/rewrite.h"

namespace forerun {

Values inline_graph(Builder& builder, const Graph& graph, const Values& inputs, Rule rule) {
  const std::vector<int> old_uses = graph.use_counts();
  std::vector<int> new_uses;
  Values renamed(graph.values.size());
  const auto bind = [&](ValueId old, Value value) {
    renamed[old] = value;
    if (!value) return;
    if (value.id() >= std::ssize(new_uses)) new_uses.resize(value.id() + 1);
    new_uses[value.id()] += old_uses[old];
  };
  const auto use = [&](ValueId old) {
    if (old == no_value) return Value();
    if (!renamed[old]) bind(old, builder.constant(graph.values[old].literal));
    return renamed[old];
  };

  for (size_t index = 0; index < inputs.size(); ++index) bind(graph.inputs[index], inputs[index]);
  const std::shared_ptr<const Layer> outer_layer = builder.layer();
  Values operands;
  for (const Node& node : graph.nodes) {
    operands.clear();
    for (const ValueId input : node.inputs) operands.push_back(use(input));
    builder.set_layer(node.layer ? node.layer : outer_layer);
    const Site site{builder, node, operands, new_uses};
    Values results;
    try {
      results = rule(site);
      if (results.empty()) results = site.copy();
    } catch (const Error& error) {
      throw node.blame(error);
    }
    for (size_t index = 0; index < node.outputs.size(); ++index) {
      // A node that gives way to one of its operands no longer counts among that operand's readers.
      for (const Value operand : operands) {
        if (operand && operand == results.at(index)) --new_uses[operand.id()];
      }
      bind(node.outputs[index], results.at(index));
    }
  }
  builder.set_layer(outer_layer);

  Values outputs;
  for (const ValueId output : graph.outputs) outputs.push_back(use(output));
  return outputs;
}

Values inline_graph(Builder& builder, const Graph& graph, const Values& inputs) {
  return inline_graph(builder, graph, inputs, [](const Site&) { return Values(); });
}

Graph rewrite(const Graph& graph, Evaluator evaluator, Rule rule) {
  Builder builder(evaluator);
  Values inputs;
  for (const ValueId input : graph.inputs) inputs.push_back(builder.input(graph.type(input)));
  const Values outputs = inline_graph(builder, graph, inputs, rule);
  return std::move(builder).finish(inputs, outputs);
}

}  // namespace forerun
