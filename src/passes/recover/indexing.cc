#include "passes/recover/indexing.h"

#include <algorithm>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/ops/products.h"
#include "passes/match.h"

namespace forerun::passes {
namespace {

bool counts_up(Value value, int64_t count) {
  if (!value.is_constant() || !is_integer(value.dtype()) || value.shape() != Shape{count})
    return false;
  const Ints numbers = value.integers();
  for (int64_t index = 0; index < count; ++index) {
    if (numbers[index] != index) return false;
  }
  return true;
}

// The indices [..., 1] that the rows of `rows` [..., depth] are 1 at, if they are 0 elsewhere.
Value one_hot_indices(Value rows, int64_t depth) {
  const bool selects = is_map(rows, Function::select) &&
                       plain_number(rows.operand(1), rows.operand(0)) == 1.0 &&
                       plain_number(rows.operand(2), rows.operand(0)) == 0.0;
  const Value test = selects || rows.op<op::Cast>() != nullptr ? rows.operand(0) : Value();
  for (size_t side = 0; side < 2 && is_map(test, Function::equal); ++side) {
    const Value indices = test.operand(side);
    if (counts_up(test.operand(1 - side), depth) && indices.has_rank() && indices.rank() > 0 &&
        indices.extent(-1) == 1) {
      return indices;
    }
  }
  return {};
}

// The table has one more row, for the indices that are out of range.
Values look_up(const Site& site) {
  const auto* product = site.op<op::MatMul>();
  if (product == nullptr || product->transpose_a || !site[1].is_constant() || site[1].rank() != 2 ||
      (site[2] && !site[2].is_constant()) || site[3]) {
    return {};
  }
  const int64_t depth = site[1].extent(product->transpose_b ? 1 : 0);
  const bool reshaped = site[0].op<op::Reshape>() != nullptr && site[0].extent(-1) == depth;
  Value indices = one_hot_indices(reshaped ? site[0].operand(0) : site[0], depth);
  if (!indices) return {};
  indices = cast(reshaped ? reshape(indices, extents_of(site[0], 0, -1)) : squeeze(indices, {-1}),
                 DType::int64);
  const Value table =
      pad(product->transpose_b ? transpose(site[1], {1, 0}) : site[1], {0, 0}, {1, 0});
  const auto spare = static_cast<double>(depth);
  const Value capped = minimum(indices, spare);
  return {gather(map(product->activation, site[2] ? table + site[2] : table),
                 select(less(indices, 0), spare, capped))};
}

// Indices [block..., axes] in which each coordinate is a start plus the place along the same axis.
Values update_block(const Site& site) {
  const auto* scatter = site.op<op::ScatterNd>();
  if (scatter == nullptr || scatter->combine != Function::identity || !site[1].is_constant() ||
      !site[0].type().is_static() || !site[2].type().is_static() || site[2].shape().count() == 0) {
    return {};
  }
  const int axes = site[1].rank() - 1;
  if (site[1].extent(-1) != axes) return {};
  const Shape& whole = site[0].shape();
  const Shape& block = site[2].shape();
  const Ints indices = site[1].integers();
  Ints starts(whole.rank());
  for (int axis = 0; axis < axes; ++axis) {
    starts[axis] = indices[axis];
    if (starts[axis] < 0 || starts[axis] > whole[axis] - block[axis]) return {};
  }
  Ints place(axes);
  for (size_t next = 0; next < indices.size();) {
    for (int axis = 0; axis < axes; ++axis) {
      if (indices[next++] != starts[axis] + place[axis]) return {};
    }
    for (int axis = axes - 1; axis >= 0 && ++place[axis] == block[axis]; --axis) place[axis] = 0;
  }
  return {apply(op::DynamicUpdate{}, {site[0], site[2], site.builder.integers(starts)})};
}

}  // namespace

Graph recover_lookups(Graph graph, Evaluator evaluator) {
  if (!contains<op::MatMul>(graph) || !contains(graph, Function::equal)) return graph;
  return rewrite(graph, evaluator, [](const Site& site) { return look_up(site); });
}

Graph recover_block_updates(Graph graph, Evaluator evaluator) {
  if (!contains<op::ScatterNd>(graph)) return graph;
  return rewrite(graph, evaluator, [](const Site& site) { return update_block(site); });
}

}  // namespace forerun::passes
