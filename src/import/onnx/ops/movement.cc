// Constants, shapes, and operators that arrange elements.
#include <algorithm>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "import/common/ops/depth_space.h"
#include "import/onnx/operators.h"
#include "import/onnx/ops/axes.h"
#include "import/onnx/tensors.h"

namespace forerun::import::onnx {
namespace {

Results lower_constant(const Call& node) {
  Builder& builder = node.builder();
  if (node.has("sparse_value")) return node.tensor("sparse_value");
  if (node.has("value_float")) return builder.scalar(DType::float32, node.real("value_float"));
  if (node.has("value_floats")) return real_vector(builder, node.reals("value_floats"));
  if (node.has("value_int")) return squeeze(builder.integers({node.integer("value_int")}), {0});
  if (node.has("value_ints")) return builder.integers(node.integers("value_ints"));
  if (const bool one = node.has("value_string"); one || node.has("value_strings")) {
    const std::vector<std::string> texts = node.texts(one ? "value_string" : "value_strings");
    const Tensor tensor(DType::string, {std::ssize(texts)});
    std::ranges::copy(texts, static_cast<std::string*>(tensor.data()));
    return one ? squeeze(builder.constant(tensor), {0}) : builder.constant(tensor);
  }
  return node.tensor("value");
}

Results lower_constant_of_shape(const Call& node) {
  const Value value = node.has("value") ? reshape(expect_tensor(node.tensor("value")), Ints{})
                                        : node.builder().scalar(DType::float32, 0);
  return broadcast(value, node[0]);
}

Results lower_identity(const Call& node) { return node[0]; }

Results lower_range(const Call& node) { return apply(op::Range{}, {node[0], node[1], node[2]}); }

Results lower_shape(const Call& node) {
  if (!node.has("start") && !node.has("end")) return shape_of(node[0]);
  return extents_of(node[0], node.integer("start", 0), node.integer("end", to_end));
}

Results lower_size(const Call& node) { return reduce(Reduction::product, shape_of(node[0]), {0}); }

Results lower_reshape(const Call& node) {
  return apply(op::Reshape{.zero_copies = !node.flag("allowzero")}, {node[0], node[1]});
}

Results lower_flatten(const Call& node) {
  const Value x = node[0];
  const int64_t axis = node.integer("axis", 1);
  if (x.has_rank() && axis != x.rank()) normalize_axis(axis, x.rank());
  const auto count = [](Value extents) { return reduce(Reduction::product, extents, {0}, true); };
  return reshape(x, concat({count(extents_of(x, 0, axis)), count(extents_of(x, axis))}, 0));
}

Results lower_squeeze(const Call& node) {
  return apply(op::Squeeze{node.integers("axes", 1)}, {node[0]});
}

Results lower_unsqueeze(const Call& node) { return unsqueeze(node[0], node.integers("axes", 1)); }

Results lower_transpose(const Call& node) {
  if (node.has("perm")) return transpose(node[0], node.integers("perm"));
  return node.when(ranks, [](const Call& known) -> Results {
    const Ints axes = axes_between(0, known[0].rank());
    return transpose(known[0], {axes.rbegin(), axes.rend()});
  });
}

Results lower_expand(const Call& node) { return broadcast(node[0], node[1]); }
Results lower_tile(const Call& node) { return apply(op::Tile{}, {node[0], node[1]}); }
Results lower_concat(const Call& node) { return concat(node.inputs(), node.integer("axis")); }

// A backward slice that starts before the front takes the first element, where NumPy takes none.
Value raise_starts(Value x, Value starts, const op::Slice& op) {
  const int64_t count = std::ssize(op.steps);
  const bool forward =
      std::all_of(op.steps.begin(), op.steps.end(), [](int64_t step) { return step >= 0; });
  if (forward || !starts.has_rank() || starts.shape() != Shape{count} ||
      std::ssize(op.axes) != count)
    return starts;
  Values raised;
  for (int64_t at = 0; at < count; ++at) {
    const Value start = slice(starts, 0, at, at + 1);
    const bool stays = op.steps[at] >= 0 || start.number() >= -1.0;
    raised.push_back(stays ? start
                           : maximum(start, cast(-extent_of(x, op.axes[at]), start.dtype())));
  }
  return concat(raised, 0);
}

// Whether the few nodes before a bound lead to anything but constants and shapes.
bool comes_from_data(Value bound, int depth = 8) {
  if (!bound || bound.is_constant() || bound.op<op::ShapeOf>() != nullptr || depth == 0)
    return false;
  if (bound.producer() == nullptr) return true;
  const size_t count = std::min<size_t>(bound.producer()->inputs.size(), 3);
  for (size_t index = 0; index < count; ++index) {
    if (comes_from_data(bound.operand(index), depth - 1)) return true;
  }
  return false;
}

// A Slice is bound to its offsets, so a loop would make a plan for each turn. This form is bound to
// the size of the result alone.
Value slice_at_any_offset(Value x, const Ints& axes, Value starts, Value ends) {
  Values firsts(x.rank(), x.builder().integers({0})), sizes;
  for (int axis = 0; axis < x.rank(); ++axis) sizes.push_back(extent_of(x, axis));
  for (int64_t at = 0; at < std::ssize(axes); ++at) {
    const int axis = normalize_axis(axes[at], x.rank());
    const auto within = [&, extent = sizes[axis]](Value bounds) {
      const Value bound = cast(slice(bounds, 0, at, at + 1), DType::int64);
      return select(less(bound, 0), maximum(bound + extent, 0), minimum(bound, extent));
    };
    firsts[axis] = within(starts);
    sizes[axis] = maximum(within(ends) - firsts[axis], 0);
  }
  return apply(op::DynamicSlice{}, {x, concat(firsts, 0), concat(sizes, 0)});
}

Results slice_axes(const Call& node) {
  Builder& builder = node.builder();
  const bool listed = node.has("starts");
  const Value starts = listed ? builder.integers(node.integers("starts")) : node[1];
  const Value ends = listed ? builder.integers(node.integers("ends")) : node[2];
  op::Slice op{node.integers("axes", 3), node.integers("steps", 4)};
  if (op.axes.empty()) op.axes = axes_between(0, starts.extent(0));
  if (op.steps.empty()) op.steps.assign(op.axes.size(), 1);
  const Value result = apply(op, {node[0], raise_starts(node[0], starts, op), ends});
  const bool moves_in_loop = builder.nesting > 0 && node[0].has_rank() &&
                             op.steps == Ints(op.axes.size(), 1) && comes_from_data(starts);
  return moves_in_loop ? slice_at_any_offset(node[0], op.axes, starts, ends) : result;
}

Results lower_slice(const Call& node) {
  const auto is_open = [](Value list) { return list && !list.is_constant(); };
  const bool waits =
      is_open(node[3]) || is_open(node[4]) || (node[1] && !node[3] && !node[1].type().is_static());
  return node.when(
      waits ? constant(1) | constant(2) | constant(3) | constant(4) | keeps_rank : nothing,
      slice_axes);
}

Results lower_split(const Call& node) {
  const Value x = node[0];
  const int64_t axis = node.integer("axis", 0);
  const auto count = static_cast<int64_t>(node.output_count());
  if (node.has("split"))
    return split(x, axis, node.builder().integers(node.integers("split")), count);
  if (node[1] && node[1].extent(0) != 0) return split(x, axis, node[1], count);
  if (node.version() < 18) return split(x, axis, count);
  if (node.integer("num_outputs", count) != count) {
    invalid("num_outputs is {}, and the node has {}", node.integer("num_outputs"), count);
  }
  // The last part may be shorter.
  const Value size =
      (extent_of(x, axis) + static_cast<double>(count - 1)) / static_cast<double>(count);
  Values parts;
  for (Value start = size * 0; std::ssize(parts) < count; start = start + size) {
    parts.push_back(slice(x, axis, start, start + size));
  }
  return parts;
}

Results lower_pad(const Call& node) {
  constexpr op::Pad::Mode modes[] = {op::Pad::constant, op::Pad::reflect, op::Pad::edge,
                                     op::Pad::wrap};
  const op::Pad::Mode mode = modes[node.choice("mode", {"constant", "reflect", "edge", "wrap"})];
  const Value x = node[0];
  const Ints pads = node.integers(node.either("pads", "paddings"), 1);
  const Ints axes = node[3] ? node[3].integers() : axes_between(0, x.rank());
  if (pads.size() != 2 * axes.size()) {
    invalid("the pads {} do not fit {} axes", list_text(pads), axes.size());
  }
  Ints before(x.rank());
  Ints after(x.rank());
  for (size_t index = 0; index < axes.size(); ++index) {
    before[normalize_axis(axes[index], x.rank())] = pads[index];
    after[normalize_axis(axes[index], x.rank())] = pads[axes.size() + index];
  }
  Value fill = node.has("value") ? node.builder().scalar(x.dtype(), node.real("value")) : node[2];
  if (fill && (fill.number() == 0.0 || fill.shape().count() == 0)) {
    fill = {};
  }
  if (mode != op::Pad::constant) return pad(x, before, after, mode);
  // Cropping comes last, as it may reach into the padding of the other side.
  const auto limited = [](Ints amounts, int64_t lowest, int64_t highest) {
    for (int64_t& amount : amounts) amount = std::clamp(amount, lowest, highest);
    return amounts;
  };
  return pad(pad(x, limited(before, 0, INT64_MAX), limited(after, 0, INT64_MAX), mode, fill),
             limited(before, INT64_MIN, 0), limited(after, INT64_MIN, 0));
}

Results lower_center_crop_pad(const Call& node) {
  const Value x = node[0];
  const Ints sizes = node[1].integers();
  const Ints axes = node.has("axes") ? node.integers("axes") : axes_between(0, x.rank());
  if (sizes.size() != axes.size()) {
    invalid("the shape {} does not fit {} axes", list_text(sizes), axes.size());
  }
  Ints before(x.rank());
  Ints after(x.rank());
  for (size_t index = 0; index < axes.size(); ++index) {
    const int axis = normalize_axis(axes[index], x.rank());
    const int64_t added = checked_add(sizes[index], -x.extent(axis));
    before[axis] = added / 2;
    after[axis] = added - added / 2;
  }
  return pad(x, before, after);
}

template <Value (*move)(Value, int64_t, BlockOrder)>
Results lower_blocks(const Call& node) {
  const auto order = static_cast<BlockOrder>(node.choice("mode", {"DCR", "CRD"}));
  return to_channels_first(move(to_channels_last(node[0]), node.integer("blocksize"), order));
}

// Column minus row, for the last two axes of x.
Value diagonals(Value x) { return positions(x, -1) - unsqueeze(positions(x, -2), {1}); }

Results lower_eye_like(const Call& node) {
  const DType dtype = node.has("dtype") ? dtype_from(node.integer("dtype")) : node[0].dtype();
  return cast(equal(diagonals(node[0]), static_cast<double>(node.integer("k", 0))), dtype);
}

Results lower_trilu(const Call& node) {
  const Operand k = node[1] ? Operand(reshape(node[1], Ints{})) : Operand(0);
  const Value offsets = diagonals(node[0]);
  return select(node.flag("upper", true) ? greater_equal(offsets, k) : less_equal(offsets, k),
                node[0], 0);
}

}  // namespace

Operators movement_operators() {
  static constexpr Operator table[] = {
      {"CenterCropPad", lower_center_crop_pad, "", shapes | constant(1) | keeps_rank},
      {"Concat", lower_concat},
      {"Constant", lower_constant},
      {"ConstantOfShape", lower_constant_of_shape},
      {"DepthToSpace", lower_blocks<depth_to_space>},
      {"Expand", lower_expand},
      {"EyeLike", lower_eye_like},
      {"Flatten", lower_flatten},
      {"Identity", lower_identity, "", opens_wrapped},
      {"Pad", lower_pad, "", ranks | constant(1) | constant(3) | keeps_rank},
      {"Range", lower_range, "stash_type"},
      {"Reshape", lower_reshape},
      {"Shape", lower_shape},
      {"Size", lower_size},
      {"Slice", lower_slice},
      {"SpaceToDepth", lower_blocks<space_to_depth>},
      {"Split", lower_split, "num_outputs"},
      {"Squeeze", lower_squeeze, "", constant(1)},
      {"Tile", lower_tile},
      {"Transpose", lower_transpose},
      {"Trilu", lower_trilu},
      {"Unsqueeze", lower_unsqueeze, "", constant(1)},
  };
  return table;
}

}  // namespace forerun::import::onnx
