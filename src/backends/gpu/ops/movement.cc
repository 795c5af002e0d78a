// Lowers the ops that arrange elements, or pick them by index, to arithmetic on indices.
#include "graph/ops/movement.h"

#include <utility>

#include "backends/gpu/lowering.h"
#include "graph/ops/indexing.h"

namespace forerun::gpu {
namespace {

template <class T>
ExpressionRef lower_alias(const T& /*op*/, const Lowering& node) {
  return node.input(0);
}

ExpressionRef lower(const op::Transpose& op, const Lowering& node) {
  const Strides dense = row_major_strides(node.input_shape(0));
  Strides strides;
  for (const int64_t axis : op.order) strides.push_back(dense[static_cast<int>(axis)]);
  return node.planner.view(node.input(0), {node.output_shape(), strides});
}

ExpressionRef lower(const op::Broadcast& /*op*/, const Lowering& node) {
  return node.broadcast_input(0);
}

ExpressionRef lower(const op::Slice& op, const Lowering& node) {
  const Shape& x = node.input_shape(0);
  const std::vector<op::Slice::Range> ranges = op.ranges(x, node.integers(1), node.integers(2));
  const Strides strides = row_major_strides(x);
  IndexMap map;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const auto [first, count, step] = ranges[axis];
    map.offset += first * strides[axis];
    if (count > 1) map.append(count, step * strides[axis]);
  }
  return node.planner.view(node.input(0), map);
}

ExpressionRef lower(const op::Tile& /*op*/, const Lowering& node) {
  const Shape& x = node.input_shape(0);
  const Strides strides = row_major_strides(x);
  IndexMap map;
  for (int axis = 0; axis < x.rank(); ++axis) {
    map.append(node.output_shape()[axis] / x[axis], 0);
    map.append(x[axis], strides[axis]);
  }
  return node.planner.view(node.input(0), map);
}

// The kernel that computes a part writes it straight into its place.
ExpressionRef lower(const op::Concat& op, const Lowering& node) {
  const Shape& shape = node.output_shape();
  const int axis = normalize_axis(op.axis, shape.rank());
  const Strides strides = row_major_strides(shape);
  const DType dtype = node.output_dtype();
  const BufferRef result = node.planner.allocate(node.planner.storage(dtype), shape.count());
  int64_t offset = 0;
  for (size_t part = 0; part < node.input_count(); ++part) {
    node.planner.write(node.input(part), result, {node.input_shape(part), strides, offset});
    offset += node.input_shape(part)[axis] * strides[axis];
  }
  return Planner::contents(result, dtype);
}

// The index that a padded axis of `$size` has for `at`, which may lie outside it.
std::string_view folded_text(op::Pad::Mode mode) {
  switch (mode) {
    case op::Pad::reflect:
      return "int period = max(2 * $size - 2, 1); at = abs(at) % period; at = min(at, period - "
             "at);";
    case op::Pad::symmetric:
      return "at = max(at, -1 - at) % (2 * $size); at = min(at, 2 * $size - 1 - at);";
    case op::Pad::wrap: return "at = at < 0 ? $size - 1 - (-1 - at) % $size : at % $size;";
    default: return "at = min(max(at, 0), $size - 1);";
  }
}

// One expression for each axis that grows.
ExpressionRef lower(const op::Pad& op, const Lowering& node) {
  Planner& planner = node.planner;
  const Ints befores = node.integers(2);
  const DType dtype = node.output_dtype();
  const ExpressionRef fill =
      node.has_input(1) ? planner.often(node.input(1)) : Planner::number(dtype, 1, 0);
  ExpressionRef x = node.input(0);
  Shape shape = node.input_shape(0);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const int64_t size = shape[axis], padded = node.output_shape()[axis], before = befores[axis];
    if (size == padded) continue;
    shape[axis] = padded;
    const int64_t inner = shape.count(axis + 1, shape.rank());
    const auto element = [=](Kernel& kernel, int width) {
      const std::string size_text = kernel.uniform(size);
      return kernel.define(
          R"($T $self(int i) {
            int rest = peel(i, $inner_extent), at = peel(i, $padded) - $before;
            bool filled = $is_constant != 0 && !within(at, $size);
            $fold
            $T value = $x((i * $size + at) * $inner + rest);
            return filled ? $T($fill(0)) : value;
          })",
          {{"T", type_name(dtype, width)},
           {"inner_extent", kernel.extent(inner)},
           {"inner", kernel.uniform(inner)},
           {"padded", kernel.extent(padded)},
           {"before", kernel.uniform(before)},
           {"size", size_text},
           {"is_constant", op.mode == op::Pad::constant},
           {"fold", substitute(folded_text(op.mode), {{"size", size_text}})},
           {"x", kernel.reader(x, width)},
           {"fill", kernel.reader(fill)}});
    };
    x = planner.make({.dtype = dtype,
                      .count = shape.count(),
                      .operands = {planner.once(x), fill},
                      .width = width_for(inner),
                      .work = 2,
                      .element = element});
  }
  return x;
}

// Element i of the result is x[base(i) + the sum over axes of index * stride], with the indices
// read from first_index(i) on.
struct Lookup {
  IndexMap base;
  IndexMap first_index;
  std::vector<IndexMap::Axis> axes;
  int64_t run = 1;  // So many elements in a row share their indices.
  bool allow_negative = true;
};

Fault out_of_range(const Lowering& node, int64_t extent, bool allow_negative) {
  return [=, place = Node{.op = node.node.op, .layer = node.node.layer}](int64_t index) {
    return place.blame({Error::Kind::usage, fmt::format("index {} is out of range [{}, {}]", index,
                                                        allow_negative ? -extent : 0, extent - 1)});
  };
}

ExpressionRef look_up(const Lowering& node, const Lookup& lookup) {
  const ExpressionRef x = node.planner.often(node.input(0));
  const ExpressionRef indices = node.planner.often(node.input(1));
  std::vector<Fault> faults;
  for (const auto& axis : lookup.axes) {
    faults.push_back(out_of_range(node, axis.extent, lookup.allow_negative));
  }
  const auto element = [=](Kernel& kernel, int width) {
    std::string moves;
    for (size_t axis = 0; axis < lookup.axes.size(); ++axis) {
      moves += substitute(R"(
        given = $indices(first + $axis);
        index = $allow_negative != 0 && given < 0 ? given + $extent : given;
        if (within(index, $extent)) at += index * $stride; else $report(given, given >> 31);)",
                          {{"indices", kernel.reader(indices)},
                           {"axis", axis},
                           {"allow_negative", lookup.allow_negative},
                           {"extent", kernel.uniform(lookup.axes[axis].extent)},
                           {"stride", kernel.uniform(lookup.axes[axis].stride)},
                           {"report", kernel.reporter(faults[axis])}});
    }
    return kernel.define(R"($T $self(int i) {
      int at = $base(i), first = $first_index(i), given, index; $moves
      return $x(at);
    })",
                         {{"T", type_name(x->dtype, width)},
                          {"base", kernel.index_function(lookup.base)},
                          {"first_index", kernel.index_function(lookup.first_index)},
                          {"moves", moves},
                          {"x", kernel.reader(x, width)}});
  };
  return node.planner.make({.dtype = x->dtype,
                            .count = node.output_shape().count(),
                            .operands = {x, indices},
                            .width = width_for(lookup.run),
                            .work = 4,
                            .element = element});
}

// Axes [first, end) of x are indexed, by rows of indices that axes [0, batch_axes) share out.
ExpressionRef look_up_runs(const Lowering& node, int batch_axes, int first, int end,
                           bool allow_negative) {
  const Shape& x = node.input_shape(0);
  const Strides strides = row_major_strides(x);
  const int64_t batches = x.count(0, batch_axes), blocks = x.count(batch_axes, first);
  const int64_t run = x.count(end, x.rank()), block = x.count(first, x.rank());
  const int64_t rows = node.output_shape().count() / (batches * blocks * run), length = end - first;
  const Shape result{batches, blocks, rows, run};
  Lookup lookup{.base = {result, {blocks * block, block, 0, 1}},
                .first_index = {result, {rows * length, 0, length, 0}},
                .run = run,
                .allow_negative = allow_negative};
  for (int axis = first; axis < end; ++axis) lookup.axes.push_back({x[axis], strides[axis]});
  return look_up(node, lookup);
}

ExpressionRef lower(const op::Gather& op, const Lowering& node) {
  const int axis = normalize_axis(op.axis, node.input_shape(0).rank());
  return look_up_runs(node, static_cast<int>(op.batch_axes), axis, axis + 1, op.allow_negative);
}

ExpressionRef lower(const op::GatherNd& op, const Lowering& node) {
  const auto first = static_cast<int>(op.batch_axes);
  return look_up_runs(node, first, first, first + static_cast<int>(node.input_shape(1).back()),
                      true);
}

ExpressionRef lower(const op::GatherElements& op, const Lowering& node) {
  const Shape &x = node.input_shape(0), &result = node.output_shape();
  const int axis = normalize_axis(op.axis, x.rank());
  Strides strides = row_major_strides(x);
  const int64_t stride = std::exchange(strides[axis], 0);
  return look_up(node, {.base = {result, strides},
                        .first_index = IndexMap::identity(result.count()),
                        .axes = {{x[axis], stride}}});
}

}  // namespace

LoweringTable movement_lowerings() {
  static constexpr LoweringRow rows[] = {
      row<op::Broadcast, lower>,      row<op::Concat, lower>,    row<op::Gather, lower>,
      row<op::GatherElements, lower>, row<op::GatherNd, lower>,  row<op::Pad, lower>,
      row<op::Reshape, lower_alias>,  row<op::Slice, lower>,     row<op::Squeeze, lower_alias>,
      row<op::Tile, lower>,           row<op::Transpose, lower>, row<op::Unsqueeze, lower_alias>,
  };
  return rows;
}

}  // namespace forerun::gpu
