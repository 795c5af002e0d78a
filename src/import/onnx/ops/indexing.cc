// Operators that read, write or find elements by index.
#include <limits>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "import/common/ops/lookup.h"
#include "import/onnx/operators.h"
#include "import/onnx/ops/axes.h"

namespace forerun::import::onnx {
namespace {

Results lower_gather(const Call& node) { return gather(node[0], node[1], node.integer("axis", 0)); }

Results lower_gather_elements(const Call& node) {
  return apply(op::GatherElements{node.integer("axis", 0)}, {node[0], node[1]});
}

Results lower_gather_nd(const Call& node) {
  return apply(op::GatherNd{node.integer("batch_dims", 0)}, {node[0], node[1]});
}

template <class Scatter>
Value scatter(Scatter op, const Call& node) {
  constexpr Function::Kind kinds[] = {Function::identity, Function::add,     Function::multiply,
                                      Function::maximum,  Function::minimum, Function::add};
  op.combine = kinds[node.choice("reduction", {"none", "add", "mul", "max", "min", "mean"})];
  if (node.text("reduction", "") != "mean") return apply(op, {node[0], node[1], node[2]});
  const DType dtype = node[0].dtype();
  const bool is_real = is_float(dtype);
  const Value x =
      is_real ? node[0] : cast(node[0], is_unsigned(dtype) ? DType::uint64 : DType::int64);
  const Value updates = cast(node[2], x.dtype());
  return cast(
      map(is_real ? Function::divide : Function::floor_divide, apply(op, {x, node[1], updates}),
          apply(op, {full_like(x, 1), node[1], full_like(updates, 1)})),
      dtype);
}

Results lower_scatter_elements(const Call& node) {
  return scatter(op::ScatterElements{node.integer("axis", 0)}, node);
}

Results lower_scatter_nd(const Call& node) { return scatter(op::ScatterNd{}, node); }

Results lower_tensor_scatter(const Call& node) {
  const Value cache = node[0];
  const Value update = node[1];
  const int axis = normalize_axis(node.integer("axis", -2), cache.rank());
  Value places = with_trailing_axes(positions(update, axis), cache.rank() - 1 - axis);
  if (node[2]) places = places + with_trailing_axes(node[2], cache.rank() - 1);
  if (node.choice("mode", {"linear", "circular"}) == 1) {
    places = map(Function::modulo, places, extent_of(cache, axis));
  }
  return apply(op::ScatterElements{axis}, {cache, broadcast(places, shape_of(update)), update});
}

Results lower_one_hot(const Call& node) {
  Value indices = cast(node[0], DType::int64);
  const Value depth = reshape(cast(node[1], DType::int64), Ints{});
  const Value values = reshape(node[2], Ints{2});
  indices = select(less(indices, 0), indices + depth, indices);
  return one_hot(indices, depth, pick(values, 0, 1), pick(values, 0, 0), node.integer("axis", -1));
}

Results lower_non_zero(const Call& node) { return transpose(nonzero(node[0]), {1, 0}); }

Results lower_compress(const Call& node) {
  const Value x = node.has("axis") ? node[0] : reshape(node[0], Ints{-1});
  return gather(x, squeeze(nonzero(node[1]), {1}), node.integer("axis", 0));
}

Results lower_top_k(const Call& node) {
  const Value k = node.version() < 10 ? node.builder().integers({node.integer("k")}) : node[1];
  return node.builder().add(op::TopK{node.integer("axis", -1), node.flag("largest", true)},
                            {node[0], k});
}

Results lower_unique(const Call& node) {
  const bool sorted = node.flag("sorted", true);
  return node.has("axis") ? unique(node[0], sorted, node.integer("axis")) : unique(node[0], sorted);
}

Results lower_reverse_sequence(const Call& node) {
  return reverse_sequences(node[0], node[1], node.integer("time_axis", 0),
                           node.integer("batch_axis", 1));
}

Results lower_non_max_suppression(const Call& node) {
  Builder& builder = node.builder();
  Value boxes = node[0];
  if (node.flag("center_point_box")) {
    const Value center = slice(boxes, -1, 0, 2);
    const Value half = slice(boxes, -1, 2, 4) * 0.5;
    boxes = concat({center - half, center + half}, -1);
  }
  const auto given_or = [&](size_t operand, DType dtype, double fallback) {
    return node[operand] ? node[operand] : builder.scalar(dtype, fallback);
  };
  const Values found =
      builder.add(op::NonMaxSuppression{},
                  {boxes, node[1], given_or(3, DType::float32, 0),
                   given_or(4, DType::float32, -std::numeric_limits<double>::infinity()),
                   maximum(given_or(2, DType::int64, 0), 0)});
  return slice(found[0], 0, builder.integers({0}), found[1]);
}

}  // namespace

Operators indexing_operators() {
  static constexpr Operator table[] = {
      {"Compress", lower_compress},
      {"Gather", lower_gather},
      {"GatherElements", lower_gather_elements},
      {"GatherND", lower_gather_nd},
      {"NonMaxSuppression", lower_non_max_suppression},
      {"NonZero", lower_non_zero},
      {"OneHot", lower_one_hot},
      {"ReverseSequence", lower_reverse_sequence},
      {"Scatter", lower_scatter_elements},
      {"ScatterElements", lower_scatter_elements},
      {"ScatterND", lower_scatter_nd},
      {"TensorScatter", lower_tensor_scatter, "", ranks},
      {"TopK", lower_top_k, "sorted"},
      {"Unique", lower_unique},
  };
  return table;
}

}  // namespace forerun::import::onnx
