#include "passes/language/last_step.h"

#include "graph/arrange.h"
#include "graph/ops/products.h"
#include "graph/ops/reduction.h"
#include "passes/match.h"

namespace forerun::passes {
namespace {

constexpr int longest_head = 16;

// Whether each row of the result comes from the same row of the operands that have rows.
bool works_by_row(Value x) {
  if (const auto* product = x.op<op::MatMul>()) {
    return !product->transpose_a && x.operand(1).has_rank() && x.operand(1).rank() == 2;
  }
  return x.producer()->op.is_one_of<op::Map, op::Cast, op::LayerNorm>();
}

}  // namespace

Graph keep_last_step(const Graph& graph, size_t output, Evaluator evaluator) {
  Builder builder(evaluator);
  Values inputs;
  for (const ValueId input : graph.inputs) inputs.push_back(builder.input(graph.type(input)));
  Values outputs = inline_graph(builder, graph, inputs);
  const std::vector<int> uses = graph.use_counts();

  // `x` is the new graph's form of `old`.
  const auto last = [&](const auto& recurse, Value x, ValueId old, int depth) -> Value {
    if (!x || (x.has_rank() && x.rank() < 2)) return x;
    if (depth > longest_head || uses[old] > 1 || x.producer() == nullptr || !x.has_rank() ||
        !works_by_row(x)) {
      return slice(x, -2, -1, to_end);
    }
    const Node& node = graph.nodes[graph.values[old].producer];
    Values operands;
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      const bool is_weights = index == 1 && node.op.is<op::MatMul>();
      operands.push_back(is_weights
                             ? x.operand(index)
                             : recurse(recurse, x.operand(index), node.inputs[index], depth + 1));
    }
    builder.set_layer(node.layer);
    return apply(node.op, operands);
  };
  outputs[output] = last(last, outputs[output], graph.outputs[output], 0);
  return std::move(builder).finish(inputs, outputs);
}

}  // namespace forerun::passes
