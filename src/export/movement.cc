// The ops that arrange elements, and lists.
#include <algorithm>

#include "export/lowering.h"
#include "graph/ops/control.h"
#include "import/common/ops/lookup.h"

namespace forerun::exporter {
namespace {

using import::count_up;

Value count_of(Value shape) { return reduce(Reduction::product, shape, {0}, true); }

Values lower_reshape(const Use& use, const op::Reshape& op) {
  const Value shape = int64_vector(use[1]);
  const bool has_no_zero = shape.is_constant() && std::ranges::count(shape.integers(), 0) == 0;
  if (op.zero_copies || has_no_zero) return use.as("Reshape", {use[0], shape});
  return use.as("Reshape", {use[0], shape}, {{"allowzero", 1}});
}

Values lower_slice(const Use& use, const op::Slice& op) {
  Builder& builder = use.builder();
  if (op.axes.empty()) return {use[0]};
  const Value starts = int64_vector(use[1]);
  Values ends = split(int64_vector(use[2]), 0, std::ssize(op.axes));
  for (int64_t at = 0; at < std::ssize(op.axes); ++at) {
    // Going backwards from before the front, ONNX takes the first element where Python takes none.
    const Value start = slice(starts, 0, at, at + 1);
    if (op.steps[at] > 0 || start.number() >= -1.0) continue;
    ends[at] = select(less(start, -extent_of(use[0], op.axes[at])), 0, ends[at]);
  }
  const bool forwards = std::ranges::min(op.steps) > 0;
  return use.as("Slice", {use[0], starts, forwards ? int64_vector(use[2]) : concat(ends, 0),
                          builder.integers(op.axes), builder.integers(op.steps)});
}

// Index i of the result reads this index of an axis that is mirrored with its edges.
Value pad_symmetrically(Value x, const Ints& before, const Ints& after) {
  for (int64_t axis = 0; axis < std::ssize(before); ++axis) {
    if (before[axis] == 0 && after[axis] == 0) continue;
    const Value extent = extent_of(x, axis);
    const Value places = count_up(extent + static_cast<double>(before[axis] + after[axis])) -
                         static_cast<double>(before[axis]);
    const Value phase = map(Function::modulo, places, extent * 2);
    x = gather(x, minimum(phase, extent * 2 - 1 - phase), axis);
  }
  return x;
}

Values lower_pad(const Use& use, const op::Pad& op) {
  if (op.mode == op::Pad::symmetric) {
    return {pad_symmetrically(use[0], use[2].integers(), use[3].integers())};
  }
  constexpr const char* modes[] = {"constant", "edge", "reflect", "", "wrap"};
  const Value amounts = concat({int64_vector(use[2]), int64_vector(use[3])}, 0);
  return use.as("Pad", {use[0], amounts, use[1] ? as_scalar(use[1]) : Value()},
                {{"mode", modes[op.mode]}}, op.mode == op::Pad::wrap ? 19 : 0);
}

Values lower_update(const Use& use) {
  const Value room = shape_of(use[0]) - shape_of(use[1]);
  const Value before = minimum(maximum(int64_vector(use[2]), 0), room), after = room - before;
  const Value inside = broadcast(use.builder().scalar(DType::boolean, 1), shape_of(use[1]));
  return {select(pad_by(inside, before, after), pad_by(use[1], before, after), use[0])};
}

// A list that has no items yet has no shape for them either, so it grows as a flat vector.
Values lower_list_set(const Use& use) {
  const Value index = int64_vector(use[1]), item = use[2];
  const Value shape = concat({maximum(extent_of(use[0], 0), index + 1), shape_of(item)}, 0);
  const Value flat = reshape(use[0], count_of(shape_of(use[0])));
  const Value grown = pad_by(flat, use.builder().integers({0}), count_of(shape) - shape_of(flat));
  return use.as("ScatterND", {reshape(grown, shape), index, item});
}

// ONNX has no assertion, but an index that is out of range stops a run.
Values lower_check(const Use& use) {
  const Value fails = cast(logical_not(cast(as_scalar(use[1]), DType::boolean)), DType::int64);
  return {gather(unsqueeze(use[0], {0}), fails)};
}

}  // namespace

Value pad_by(Value x, Value before, Value after, Value fill) {
  Type type{x.dtype()};
  if (x.has_rank()) type.shape = Shape::filled(x.rank(), Shape::free);
  return apply(Onnx{.type = "Pad", .results = {type}}, {x, concat({before, after}, 0), fill});
}

Values lower_movement(const Use& use) {
  const Op& op = use.op;
  Builder& builder = use.builder();
  if (op.is<op::ShapeOf>()) return use.as("Shape", use.in);
  if (const auto* reshape = op.as<op::Reshape>()) return lower_reshape(use, *reshape);
  if (const auto* squeeze = op.as<op::Squeeze>()) {
    return use.as("Squeeze",
                  {use[0], squeeze->axes.empty() ? Value() : builder.integers(squeeze->axes)});
  }
  if (const auto* unsqueeze = op.as<op::Unsqueeze>()) {
    return use.as("Unsqueeze", {use[0], builder.integers(unsqueeze->axes)});
  }
  if (const auto* transpose = op.as<op::Transpose>()) {
    return use.as("Transpose", use.in, {{"perm", transpose->order}});
  }
  if (op.is<op::Broadcast>()) return use.as("Expand", {use[0], int64_vector(use[1])});
  if (op.is<op::Tile>()) return use.as("Tile", {use[0], int64_vector(use[1])});
  if (const auto* concat = op.as<op::Concat>())
    return use.as("Concat", use.in, {{"axis", concat->axis}});
  if (const auto* slice = op.as<op::Slice>()) return lower_slice(use, *slice);
  if (op.is<op::DynamicSlice>()) {
    const Value starts = int64_vector(use[1]);
    return use.as("Slice", {use[0], starts, starts + int64_vector(use[2])});
  }
  if (op.is<op::DynamicUpdate>()) return lower_update(use);
  if (const auto* pad = op.as<op::Pad>()) return lower_pad(use, *pad);
  if (op.is<op::Range>()) {
    if (is_narrow(use[0].dtype())) return in_wide_integers(use);
    return use.as("Range", {as_scalar(use[0]), as_scalar(use[1]), as_scalar(use[2])});
  }
  if (const auto* reserve = op.as<op::ListReserve>()) {
    const Value shape = concat({int64_vector(use[0]), builder.integers({0})}, 0);
    return {broadcast(builder.scalar(reserve->dtype, 0), shape)};
  }
  if (op.is<op::ListSet>()) return lower_list_set(use);
  if (op.is<op::Check>()) return lower_check(use);
  return {};
}

}  // namespace forerun::exporter
