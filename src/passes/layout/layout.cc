#include "passes/layout/layout.h"

#include <algorithm>
#include <map>

#include "graph/arrange.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/products.h"
#include "graph/ops/reduction.h"
#include "graph/ops/spatial.h"
#include "graph/rewrite.h"
#include "passes/layout/axis_order.h"
#include "passes/layout/sink_transpose.h"
#include "passes/match.h"

namespace forerun::passes {
namespace {

constexpr double nominal_extent = 16;  // What a free extent counts as in a cost.

// The elements that are moved at run time if `value` comes from a transpose.
double cost(Value value) {
  const auto* transpose = value.op<op::Transpose>();
  if (transpose == nullptr || value.is_constant()) return 0;
  if (!value.operand(0).has_rank()) return nominal_extent;
  if (!moves_data(transpose->order, value.operand(0).shape())) return 0;
  double count = 1;
  for (const int64_t extent : value.shape()) {
    count *= extent == Shape::free ? nominal_extent : static_cast<double>(extent);
  }
  return count;
}

class Sinker {
 public:
  explicit Sinker(const Graph& graph)
      : pinned_(graph.values.size()), feeds_spatial_(graph.values.size()) {
    for (const ValueId output : graph.outputs) pinned_[output] = true;
    for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
      const size_t open = node->op.is<op::Transpose>() ? 1 : sinkable_operands(*node);
      if (node->op.is_one_of<op::Conv, op::ConvTranspose, op::Pool, op::Resize>()) {
        feeds_spatial_[node->inputs[0]] = true;
      }
      for (size_t index = 0; index < node->inputs.size(); ++index) {
        const ValueId input = node->inputs[index];
        if (input == no_value || node->op.is<op::ShapeOf>()) continue;
        if (index >= open) pinned_[input] = true;
        if (index < open && feeds_spatial_[node->outputs[0]]) feeds_spatial_[input] = true;
      }
    }
  }

  Value visit(const Site& site) {
    if (const auto* transpose = site.op<op::Transpose>()) {
      return shared(reorder(site[0], transpose->order));
    }
    if (site.op<op::ShapeOf>() != nullptr && site[0].op<op::Transpose>() != nullptr) {
      return gather(shape_of(site[0].operand(0)),
                    site.builder.integers(site[0].op<op::Transpose>()->order));
    }
    const Value leader = find_leader(site);
    return leader ? sink(site, leader) : Value();
  }

 private:
  // The operand whose transpose the others are brought into line with.
  static Value find_leader(const Site& site) {
    Value leader;
    int rank = 0;
    for (size_t index = 0; index < sinkable_operands(site.node); ++index) {
      const Value operand = site[index];
      if (!operand || !operand.has_rank()) return {};
      rank = std::max(rank, operand.rank());
      if (operand.op<op::Transpose>() == nullptr || operand.is_constant()) continue;
      if (!operand.operand(0).has_rank()) return {};
      if (!leader || cost(operand) > cost(leader)) leader = operand;
    }
    return leader && leader.rank() == rank ? leader : Value();
  }

  Value sink(const Site& site, Value leader) {
    const Ints& order = leader.op<op::Transpose>()->order;
    const Ints undo = inverse_order(order);
    Values stored = site.operands;
    double saved = 0;
    double spent = 0;
    for (size_t index = 0; index < sinkable_operands(site.node); ++index) {
      const Value operand = site[index];
      stored[index] = shared(operand.rank() == leader.rank() ? reorder(operand, undo)
                                                             : reorder_broadcast(operand, undo));
      spent += cost(stored[index]);
      if (!pinned_[site.node.inputs[index]]) saved += cost(operand);
    }
    // A transpose that moves nothing says nothing of the layout that the others should have.
    if (spent > 0 && cost(leader) == 0) return {};
    const Value result = sink_transpose(site, stored, order);
    if (!result || feeds_spatial_[site.node.outputs[0]]) return result;

    const Value core = result.op<op::Transpose>() != nullptr ? result.operand(0) : result;
    if (site.op<op::Reshape>() != nullptr) {
      spent += cost(core.op<op::Reshape>() != nullptr ? core.operand(0) : core);
    }
    // Softmax is fastest along the last axis.
    const auto* softmax = core.op<op::Softmax>();
    if (site.op<op::Softmax>() != nullptr && softmax->axis != core.rank() - 1) return {};
    return spent + cost(result) <= saved ? result : Value();
  }

  // The first value that was made by the same transpose of the same operand.
  Value shared(Value value) {
    const auto* transpose = value.op<op::Transpose>();
    if (transpose == nullptr) return value;
    return made_.try_emplace({value.operand(0).id(), transpose->order}, value).first->second;
  }

  // By value of the old graph: whether something reads it that no transpose can pass, and whether
  // a transpose could travel from it to the one before a channels-last op.
  std::vector<bool> pinned_;
  std::vector<bool> feeds_spatial_;
  std::map<std::pair<ValueId, Ints>, Value> made_;
};

// The transposes of weights stay where they are, and only those of the same weights are merged.
bool may_gain_from_sinking(const Graph& graph) {
  std::vector<bool> is_transposed(graph.values.size());
  for (const Node& node : graph.nodes) {
    if (!node.op.is<op::Transpose>()) continue;
    if (!graph.values[node.inputs[0]].is_constant || is_transposed[node.inputs[0]]) return true;
    is_transposed[node.inputs[0]] = is_transposed[node.outputs[0]] = true;
  }
  return false;
}

bool swaps_last_two(Value value) {
  const auto* transpose = value.op<op::Transpose>();
  if (transpose == nullptr || transpose->order.size() < 2) return false;
  Ints order = transpose->order;
  std::swap(order[order.size() - 2], order.back());
  return std::is_sorted(order.begin(), order.end());
}

Values absorb_into_product(const Site& site, op::MatMul product) {
  Values operands = site.operands;
  for (const size_t index : {0, 1}) {
    if (!swaps_last_two(operands[index])) continue;
    operands[index] = operands[index].operand(0);
    bool& flag = index == 0 ? product.transpose_a : product.transpose_b;
    flag = !flag;
  }
  return site.builder.add(product, operands);
}

// A Dequantize, or the same for exact products: bytes cast to int32, less a zero point.
bool widens_integers(Value x) {
  if (x.op<op::Dequantize>() != nullptr) return true;
  if (x.dtype() != DType::int32) return false;
  if (is_map(x, Function::subtract) && x.operand(1).type().shape == Shape()) x = x.operand(0);
  return x.op<op::Cast>() != nullptr && size_of(x.operand(0).dtype()) == 1;
}

Value cheapest_transpose(Value x, const Ints& order) {
  if (!x.has_rank()) return transpose(x, order);
  if (widens_integers(x)) {
    Values operands{cheapest_transpose(x.operand(0), order)};
    for (size_t index = 1; index < x.producer()->inputs.size(); ++index) {
      operands.push_back(reorder_broadcast(x.operand(index), order));
    }
    return apply(x.producer()->op, operands);
  }
  const Value y = reorder(x, order);
  if (y.op<op::Transpose>() == nullptr || y.is_constant()) return y;
  const Value reshaped =
      cost(y) > 0 ? merge_across_reshapes(y) : reshape_to(y.operand(0), y.shape());
  return reshaped ? reshaped : y;
}

}  // namespace

Graph sink_transposes(Graph graph, Evaluator evaluator) {
  if (!may_gain_from_sinking(graph)) return graph;
  Sinker sinker(graph);
  return rewrite(graph, evaluator, [&](const Site& site) {
    const Value result = sinker.visit(site);
    return result ? Values{result} : Values{};
  });
}

Graph absorb_transposes(Graph graph, Evaluator evaluator) {
  if (!contains<op::Transpose>(graph)) return graph;
  return rewrite(graph, evaluator, [](const Site& site) -> Values {
    if (const auto* product = site.op<op::MatMul>()) return absorb_into_product(site, *product);
    const auto* transpose = site.op<op::Transpose>();
    if (transpose == nullptr) return {};
    return {cheapest_transpose(site[0], transpose->order)};
  });
}

}  // namespace forerun::passes
