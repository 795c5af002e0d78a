#include "passes/loops/move_slice_offsets.h"

#include <algorithm>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/rewrite.h"

namespace forerun::passes {
namespace {

// Which values depend on the elements of an input, and not only on shapes.
std::vector<bool> values_from_data(const Graph& graph) {
  std::vector<bool> from_data(graph.values.size());
  for (const ValueId input : graph.inputs) from_data[input] = true;
  for (const Node& node : graph.nodes) {
    const auto is_data = [&](ValueId input) { return input != no_value && from_data[input]; };
    if (node.op.is<op::ShapeOf>() || std::ranges::none_of(node.inputs, is_data)) continue;
    for (const ValueId output : node.outputs) from_data[output] = true;
  }
  return from_data;
}

Value as_block(const op::Slice& slice, Value x, Value starts, Value ends) {
  Builder& builder = x.builder();
  Values offsets(x.rank(), builder.integers({0})), sizes;
  for (int axis = 0; axis < x.rank(); ++axis) sizes.push_back(extent_of(x, axis));
  for (int64_t index = 0; index < std::ssize(slice.axes); ++index) {
    const int axis = normalize_axis(slice.axes[index], x.rank());
    const Value extent = sizes[axis];
    // Python's rules, as in `op::Slice::resolve`.
    const auto place = [&](Value bounds) {
      const Value bound =
          forerun::slice(cast(reshape(bounds, Ints{-1}), DType::int64), 0, index, index + 1);
      return minimum(maximum(select(less(bound, 0), bound + extent, bound), 0), extent);
    };
    offsets[axis] = place(starts);
    sizes[axis] = maximum(place(ends) - offsets[axis], 0);
  }
  return apply(op::DynamicSlice{}, {x, concat(offsets, 0), concat(sizes, 0)});
}

}  // namespace

Graph move_slice_offsets(Graph graph, Evaluator evaluator) {
  const std::vector<bool> from_data = values_from_data(graph);
  const auto moves = [&](const Node& node) {
    const auto* slice = node.op.as<op::Slice>();
    return slice != nullptr && !slice->axes.empty() && from_data[node.inputs[1]] &&
           graph.type(node.inputs[0]).shape &&
           std::ranges::count(slice->steps, 1) == std::ssize(slice->steps);
  };
  if (std::ranges::none_of(graph.nodes, moves)) return graph;
  return rewrite(graph, evaluator, [&](const Site& site) -> Values {
    if (!moves(site.node)) return {};
    return {as_block(*site.op<op::Slice>(), site[0], site[1], site[2])};
  });
}

}  // namespace forerun::passes
