#include "backends/cpu/passes/fuse_variances.h"

#include <algorithm>
#include <bit>

#include "graph/ops/elementwise.h"
#include "graph/rewrite.h"

namespace forerun::cpu {
namespace {

bool squares_a_difference(const Node& node) {
  const auto* chain = node.op.as<op::MapChain>();
  if (chain == nullptr || node.inputs.size() != 2 || chain->formula.size() != 2) return false;
  const Term &difference = chain->formula[0], &square = chain->formula[1];
  return difference.function.kind == Function::subtract && difference.operands[0] == 0 &&
         difference.operands[1] == 1 && square.function.kind == Function::multiply &&
         square.operands[0] == 2 && square.operands[1] == 2;
}

bool is_variance(const Graph& graph, const Node& node) {
  const auto* reduce = node.op.as<op::Reduce>();
  if (reduce == nullptr ||
      (reduce->reduction != Reduction::mean && reduce->reduction != Reduction::sum))
    return false;
  const ValueInfo& squares = graph.values[node.inputs[0]];
  if (squares.producer < 0 || !squares_a_difference(graph.nodes[squares.producer])) return false;
  const auto& operands = graph.nodes[squares.producer].inputs;
  const Shape &x = *graph.type(operands[0]).shape, &centers = *graph.type(operands[1]).shape;
  const unsigned axes = axis_mask(reduce->axes, squares.type.shape->rank());
  const int first = std::countr_zero(axes), end = std::bit_width(axes);
  if (x != squares.type.shape || axes == 0 || std::popcount(axes) != end - first) return false;
  Shape kept = x;
  for (int axis = first; axis < end; ++axis) kept[axis] = 1;
  return centers == kept && x.count(first, end) > 1 && x.count(end, x.rank()) > 1;
}

}  // namespace

std::optional<Graph> fuse_variances(const Graph& graph, Evaluator evaluator) {
  const auto matches = [&](const Node& node) { return is_variance(graph, node); };
  if (std::ranges::none_of(graph.nodes, matches)) return std::nullopt;
  return rewrite(graph, evaluator, [&](const Site& site) -> Values {
    if (!matches(site.node) || site[0].is_constant() || !site.used_once(site[0])) return {};
    return {apply(Variance{*site.op<op::Reduce>()}, site[0].operands())};
  });
}

}  // namespace forerun::cpu
