#include "passes/shared_weights.h"

#include <algorithm>

#include "passes/repeats.h"

namespace forerun::passes {
namespace {

Values share_constants(const Site& site, Repeats& repeats) {
  const Values operands = repeats.literals(site.operands);
  const bool is_constant =
      site.node.op.folding() != Folding::never && std::ranges::all_of(operands, [](Value operand) {
        return !operand || operand.is_constant();
      });
  return is_constant ? repeats.node(site, operands) : site.copy(operands);
}

Values add_inputs(Builder& builder, const Graph& graph) {
  Values inputs;
  for (const ValueId input : graph.inputs) inputs.push_back(builder.input(graph.type(input)));
  return inputs;
}

Graph side_by_side(const std::vector<Graph>& graphs, Evaluator evaluator) {
  Builder builder(evaluator);
  Repeats repeats;
  Values inputs, outputs;
  for (const Graph& graph : graphs) {
    const Values own = add_inputs(builder, graph);
    const Values results = inline_graph(
        builder, graph, own, [&](const Site& site) { return share_constants(site, repeats); });
    inputs.insert(inputs.end(), own.begin(), own.end());
    outputs.insert(outputs.end(), results.begin(), results.end());
  }
  return std::move(builder).finish(inputs, outputs);
}

}  // namespace

std::vector<Graph> with_shared_weights(std::vector<Graph> graphs, Evaluator evaluator,
                                       FunctionRef<Graph(Graph)> prepare) {
  if (graphs.size() == 1) {
    graphs[0] = prepare(std::move(graphs[0]));
    return graphs;
  }
  const Graph whole = prepare(side_by_side(graphs, evaluator));
  Builder builder(evaluator);
  const Values inputs = add_inputs(builder, whole), outputs = inline_graph(builder, whole, inputs);
  auto input = inputs.begin(), output = outputs.begin();
  for (Graph& graph : graphs) {
    const auto first_input = std::exchange(input, input + std::ssize(graph.inputs));
    const auto first_output = std::exchange(output, output + std::ssize(graph.outputs));
    graph = builder.finish(Values(first_input, input), Values(first_output, output));
  }
  return graphs;
}

}  // namespace forerun::passes
