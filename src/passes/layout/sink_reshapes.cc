#include "passes/layout/sink_reshapes.h"

#include <algorithm>
#include <unordered_set>

#include "graph/arrange.h"
#include "graph/ops/products.h"
#include "passes/layout/axis_order.h"
#include "passes/match.h"

namespace forerun::passes {
namespace {

bool is_reshape(const Node* node) { return node != nullptr && only_reshapes(node->op); }

bool has_reshaped_product(const Graph& graph) {
  const auto producer = [&](ValueId value) {
    const int32_t index = graph.values[value].producer;
    return index >= 0 ? &graph.nodes[index] : nullptr;
  };
  const auto is_reshaped_product = [&](ValueId value) {
    const Node* source =
        is_reshape(producer(value)) ? producer(producer(value)->inputs[0]) : nullptr;
    return source != nullptr && source->op.is<op::MatMul>();
  };
  return std::any_of(graph.nodes.begin(), graph.nodes.end(), [&](const Node& node) {
    return node.op.is<op::Map>() &&
           std::any_of(node.inputs.begin(), node.inputs.end(), is_reshaped_product);
  });
}

// What stands beside `product` as `other` stands beside its reshape: a number, a constant for each
// column, or a tensor of the whole shape. Otherwise nothing.
Value beside_product(Value other, Value reshaped, Value product) {
  if (other.type().is_static() && other.type().shape == reshaped.type().shape &&
      product.type().is_static()) {
    return reshape_to(other, product.shape());
  }
  if (!other.is_constant() || !reshaped.has_rank() || other.rank() > reshaped.rank()) return {};
  if (other.shape().count() == 1) return reshape(other, Ints{});
  Shape extents = other.shape();
  while (extents[0] == 1) extents.erase(0);
  const bool by_column =
      extents == reshaped.shape().slice(reshaped.rank() - extents.rank(), reshaped.rank()) &&
      product.has_rank() && product.rank() > 0 && extents.count() == product.extent(-1);
  return by_column ? reshape(other, Ints{-1}) : Value();
}

}  // namespace

Graph sink_reshapes(Graph graph, Evaluator evaluator) {
  if (!has_reshaped_product(graph)) return graph;
  std::unordered_set<ValueId> epilogues;  // The Maps that have moved before a reshape.
  return rewrite(graph, evaluator, [&](const Site& site) -> Values {
    const auto* map = site.op<op::Map>();
    if (map == nullptr || map->function.arity() > 2) return {};
    for (size_t side = 0; side < site.operands.size(); ++side) {
      const Value reshaped = site[side];
      const Node* node = reshaped.producer();
      if (!is_reshape(node) || !site.used_once(reshaped)) continue;
      const Value product = reshaped.operand(0);
      if (!site.used_once(product) ||
          (product.op<op::MatMul>() == nullptr && !epilogues.contains(product.id()))) {
        continue;
      }
      Values operands = site.operands;
      operands[side] = product;
      if (operands.size() == 2) {
        operands[1 - side] = beside_product(site[1 - side], reshaped, product);
        if (!operands[1 - side]) continue;
      }
      Values moved = site.copy(operands);
      epilogues.insert(moved[0].id());
      if (node->inputs.size() > 1) moved.push_back(reshaped.operand(1));
      return site.builder.add(node->op, moved);
    }
    return {};
  });
}

}  // namespace forerun::passes
