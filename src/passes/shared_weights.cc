#include "passes/shared_weights.h"

#include <map>
#include <string_view>
#include <unordered_map>

#include "graph/rewrite.h"

namespace forerun::passes {
namespace {

// Finds the first constant that equals a given one.
class Constants {
 public:
  Values visit(const Site& site) {
    Values operands = site.operands;
    std::vector<ValueId> ids;
    bool is_constant = site.node.op.folding() != Folding::never;
    for (Value& operand : operands) {
      if (operand && operand.info().literal.allocated()) operand = literal(operand);
      is_constant = is_constant && (!operand || operand.is_constant());
      ids.push_back(operand.id());
    }
    if (!is_constant) return site.copy(operands);
    Values& results = computed_[{identity_of(site.node.op), ids}];
    if (results.empty()) results = site.copy(operands);
    return results;
  }

 private:
  Value literal(Value value) {
    if (value.dtype() == DType::string) return value;
    const Tensor& tensor = value.info().literal;
    const std::string_view bytes(static_cast<const char*>(tensor.data()), tensor.byte_count());
    return literals_[to_string(value.type())].try_emplace(bytes, value).first->second;
  }

  std::map<std::string, std::unordered_map<std::string_view, Value>> literals_;  // By type.
  std::map<std::pair<std::string, std::vector<ValueId>>, Values> computed_;
};

Values add_inputs(Builder& builder, const Graph& graph) {
  Values inputs;
  for (const ValueId input : graph.inputs) inputs.push_back(builder.input(graph.type(input)));
  return inputs;
}

Graph side_by_side(const std::vector<Graph>& graphs, Evaluator evaluator) {
  Builder builder(evaluator);
  Constants constants;
  Values inputs, outputs;
  for (const Graph& graph : graphs) {
    const Values own = add_inputs(builder, graph);
    const Values results =
        inline_graph(builder, graph, own, [&](const Site& site) { return constants.visit(site); });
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
