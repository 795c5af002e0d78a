#include "backends/gpu/merge_products.h"

#include <map>

#include "graph/arrange.h"
#include "graph/ops/products.h"
#include "graph/rewrite.h"

namespace forerun::gpu {
namespace {

int64_t column_axis(const Node& node) { return node.op.as<op::MatMul>()->transpose_b ? 0 : 1; }

// A dense layer of constant weights, whose columns fill whole quads.
bool is_mergeable(const Graph& graph, const Node& node) {
  const auto* product = node.op.as<op::MatMul>();
  if (product == nullptr || product->transpose_a || node.input(3) != no_value) return false;
  const ValueInfo& weights = graph.values[node.inputs[1]];
  return !graph.values[node.inputs[0]].is_constant && graph.type(node.inputs[0]).shape &&
         weights.is_constant && weights.type.dtype == DType::float32 && weights.type.is_static() &&
         weights.type.shape->rank() == 2 && weights.type.shape->count() > 0 &&
         weights.type.extent(column_axis(node)) % 4 == 0 &&
         (node.input(2) == no_value || graph.values[node.inputs[2]].is_constant);
}

bool are_alike(const Node& a, const Node& b) {
  return column_axis(a) == column_axis(b) &&
         a.op.as<op::MatMul>()->activation == b.op.as<op::MatMul>()->activation &&
         (a.input(2) == no_value) == (b.input(2) == no_value);
}

// Products of one tensor.
struct Siblings {
  std::map<const Node*, int64_t> first_columns;
  int64_t columns = 0;
  Values weights, biases;
  Value merged;
};

}  // namespace

Graph merge_products(const Graph& graph, Evaluator evaluator) {
  std::map<ValueId, Siblings> by_input;
  for (const Node& node : graph.nodes) {
    if (!is_mergeable(graph, node)) continue;
    Siblings& siblings = by_input[node.inputs[0]];
    if (siblings.columns > 0 && !are_alike(*siblings.first_columns.begin()->first, node)) continue;
    siblings.first_columns[&node] = siblings.columns;
    siblings.columns += graph.type(node.inputs[1]).extent(column_axis(node));
  }
  std::erase_if(by_input, [](const auto& entry) { return entry.second.first_columns.size() < 2; });
  if (by_input.empty()) return graph;
  const auto siblings_of = [&](const Node& node) -> Siblings* {
    const auto found = by_input.find(node.input(0));
    return found != by_input.end() && found->second.first_columns.contains(&node) ? &found->second
                                                                                  : nullptr;
  };

  // The first of the siblings needs the weights of all, so a first copy of the graph gathers them.
  Builder builder(evaluator);
  Values inputs;
  for (const ValueId input : graph.inputs) inputs.push_back(builder.input(graph.type(input)));
  inline_graph(builder, graph, inputs, [&](const Site& site) {
    if (Siblings* siblings = siblings_of(site.node)) {
      siblings->weights.push_back(site[1]);
      if (site[2]) siblings->biases.push_back(site[2]);
    }
    return Values();
  });
  const auto merge = [&](const Site& site) -> Values {
    Siblings* siblings = siblings_of(site.node);
    if (siblings == nullptr) return {};
    const int64_t axis = column_axis(site.node), first = siblings->first_columns[&site.node];
    if (!siblings->merged) {
      siblings->merged = site.copy({site[0], concat(siblings->weights, axis),
                                    site[2] ? concat(siblings->biases, 0) : Value()})[0];
    }
    return {slice(siblings->merged, -1, first, first + site[1].extent(axis))};
  };
  return builder.finish(inputs, inline_graph(builder, graph, inputs, merge));
}

}  // namespace forerun::gpu
