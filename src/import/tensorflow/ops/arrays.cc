// Operators that make, measure, reshape, cut and join tensors.
#include <cmath>

#include "graph/control_flow.h"
#include "graph/ops/bitcast.h"
#include "import/common/ops/batch_space.h"
#include "import/common/ops/depth_space.h"
#include "import/common/ops/lookup.h"
#include "import/common/ops/slicing.h"
#include "import/tensorflow/call.h"

namespace forerun::import::tensorflow {
namespace {

Value first(const Call& in) { return in[0]; }

Value check_numerics(const Call& in) {
  return check(in[0], all_hold(less(map(Function::abs, in[0]), INFINITY)),
               in.text("message", "") + ": the tensor holds a NaN or an infinity");
}

Value measured(const Call& in, Value size) {
  return cast(size, in.dtype("out_type", DType::int32));
}

Values measure_each(const Call& in) {
  Values results;
  for (const Value x : in.operands) results.push_back(measured(in, shape_of(x)));
  return results;
}

Value broadcast_extents(const Call& in) {
  const int64_t rank = std::max(in[0].extent(0), in[1].extent(0));
  const auto widened = [&](Value shape) {
    return pad(shape, {rank - shape.extent(0)}, {0}, op::Pad::constant,
               in.builder().scalar(shape.dtype(), 1));
  };
  return select(equal(widened(in[0]), 1), widened(in[1]), widened(in[0]));
}

Value evenly_spaced(const Call& in) {
  const Value steps = maximum(cast(in[2], in[0].dtype()) - 1, 1);
  return in[0] + cast(count_up(in[2]), in[0].dtype()) * ((in[1] - in[0]) / steps);
}

Value drop_axes(const Call& in) { return apply(op::Squeeze{in.integers("squeeze_dims")}, {in[0]}); }

Value permute(const Call& in) {
  Ints order = in[1].integers();
  for (int64_t& axis : order) axis = normalize_axis(axis, Shape(order).rank());
  return transpose(in[0], order);
}

Value reverse_axes(const Call& in) {
  Value x = in[0];
  for (const int64_t axis : in[1].integers()) x = reverse(x, axis);
  return x;
}

Value reverse_flagged(const Call& in) {
  Value x = in[0];
  const Ints flags = in[1].integers();
  for (int64_t axis = 0; axis < std::ssize(flags); ++axis) {
    if (flags[axis] != 0) x = reverse(x, axis);
  }
  return x;
}

Value roll(const Call& in) {
  Value x = in[0];
  const Ints axes = in[2].integers();
  const Value shifts = reshape(as_int64(in[1]), Ints{-1});
  for (int64_t index = 0; index < std::ssize(axes); ++index) {
    const Value extent = extent_of(x, axes[index]);
    const Value sources = count_up(extent) - pick(shifts, 0, index);
    x = gather(x, map(Function::modulo, sources, extent), axes[index]);
  }
  return x;
}

Value pad_with(const Call& in, op::Pad::Mode mode, Value fill = {}) {
  return apply(op::Pad{mode}, {in[0], fill, pick(in[1], 1, 0), pick(in[1], 1, 1)});
}

Value mirror_pad(const Call& in) {
  const bool reflects = in.one_of("mode", {"REFLECT", "SYMMETRIC"}) == "REFLECT";
  return pad_with(in, reflects ? op::Pad::reflect : op::Pad::symmetric);
}

Value slice_with_masks(Value x, const Call& in) {
  return strided_slice(
      x, in[1], in[2], in[3],
      {in.integer("begin_mask", 0), in.integer("end_mask", 0), in.integer("ellipsis_mask", 0),
       in.integer("new_axis_mask", 0), in.integer("shrink_axis_mask", 0)});
}

// The slice of a tensor of positions says where the new values go.
Value update_slice(const Call& in) {
  const Value flat = reshape(in[0], Ints{-1});
  const Value places = slice_with_masks(reshape(count_up(shape_of(flat)), shape_of(in[0])), in);
  const Value updates = broadcast(in[4], shape_of(places));
  return reshape(apply(op::ScatterNd{}, {flat, unsqueeze(places, {-1}), updates}), shape_of(in[0]));
}

// (the shape of x, bounds..., the gradient of the slice)
Value unslice(const Call& in) {
  Values operands = in.range(0, 5);
  operands[0] = broadcast(in.builder().scalar(in[4].dtype(), 0), in[0]);
  return update_slice({in, operands});
}

// (flat indices, extents) -> [axes, indices...]
Value unravel(const Call& in) {
  const Value strides = apply(op::Accumulate{Reduction::product, 0, true, true}, {in[1]});
  const Value column = concat({shape_of(in[1]), full_like(shape_of(in[0]), 1)}, 0);
  const Value inside =
      greater_equal(in[0], 0) & less(in[0], reduce(Reduction::product, in[1], {0}));
  return check(map(Function::remainder, in[0] / reshape(strides, column), reshape(in[1], column)),
               all_hold(inside), "an index lies outside the extents");
}

int64_t part_count(const Call& in, std::string_view name) {
  constexpr int64_t most = 1 << 16;
  const int64_t count = in.integer(name);
  if (count < 0) invalid("{} is {}", name, count);
  if (count > most) fail(Error::Kind::limit, "{} is {}; the limit is {}", name, count, most);
  return count;
}

Values unstack(const Call& in) {
  const int64_t axis = in.integer("axis", 0);
  const int64_t count = part_count(in, "num");
  if (const int64_t extent = in[0].extent(axis); extent != Shape::free && extent != count) {
    invalid("{} cannot be unpacked into {} along axis {}", in[0].type(), count, axis);
  }
  // The split checks an extent that is known only later.
  Values parts = split(in[0], axis, in.builder().integers(Ints(count, 1)), count);
  for (Value& part : parts) part = squeeze(part, {axis});
  return parts;
}

template <Value (*move)(Value, int64_t, BlockOrder)>
Value move_depth(const Call& in) {
  const bool first = in.one_of("data_format", {"NHWC", "NCHW"}) == "NCHW";
  const Value x = first ? transpose(in[0], {0, 2, 3, 1}) : refine(in[0], Ints(4, -1));
  const Value moved = move(x, in.integer("block_size"), BlockOrder::blocks_first);
  return first ? to_channels_first(moved) : moved;
}

template <Value (*move)(Value, const Ints&, Value)>
Value move_batch(const Call& in) {
  return move(in[0], in[1].integers(), in[2]);
}

template <Value (*move)(Value, const Ints&, Value)>
Value move_square_batch(const Call& in) {
  return move(in[0], Ints(2, in.integer("block_size")), in[1]);
}

}  // namespace

Operators array_operators() {
  static constexpr Operator operators[] = {
      {"CheckNumerics", check_numerics},
      {"CheckNumericsV2", check_numerics},
      {"DeepCopy", first},
      {"EnsureShape", [](const Call& in) { return refine(in[0], in.integers("shape")); }},
      {"GuaranteeConst", first},
      {"Identity", first},
      {"PreventGradient", first, "message"},
      {"Snapshot", first},
      {"StopGradient", first},

      {"BroadcastArgs", broadcast_extents, "", shapes},
      {"Rank",
       [](const Call& in) { return cast(as_scalar(shape_of(shape_of(in[0]))), DType::int32); }},
      {"Shape", measure_each},
      {"ShapeN", measure_each},
      {"Size",
       [](const Call& in) {
         return measured(in, reduce(Reduction::product, shape_of(in[0]), {0}));
       }},

      {"BroadcastTo", [](const Call& in) { return broadcast(in[0], in[1]); }},
      {"Empty",
       [](const Call& in) { return broadcast(in.builder().scalar(in.dtype("dtype"), 0), in[0]); },
       "init"},
      {"Fill", [](const Call& in) { return broadcast(as_scalar(in[1]), in[0]); }},
      {"LinSpace", evenly_spaced},
      {"OnesLike", [](const Call& in) { return full_like(in[0], 1); }},
      {"Range",
       [](const Call& in) {
         return apply(op::Range{}, {in[0], in[1], in[2]});
       }},
      {"Tile",
       [](const Call& in) {
         return apply(op::Tile{}, {in[0], in[1]});
       }},
      {"ZerosLike", [](const Call& in) { return full_like(in[0], 0); }},

      {"Bitcast", [](const Call& in) { return apply(op::Bitcast{in.dtype("type")}, {in[0]}); }},
      {"BatchToSpace", move_square_batch<batch_to_space>},
      {"BatchToSpaceND", move_batch<batch_to_space>},
      {"ConjugateTranspose", permute, "", constant(1)},
      {"DepthToSpace", move_depth<depth_to_space>},
      {"ExpandDims", [](const Call& in) { return unsqueeze(in[0], {in.constant(1)}); }, "",
       constant(1)},
      {"Reshape", [](const Call& in) { return reshape(in[0], in[1]); }},
      {"Reverse", reverse_flagged, "", constant(1)},
      {"ReverseSequence",
       [](const Call& in) {
         return reverse_sequences(in[0], in[1], in.integer("seq_dim"), in.integer("batch_dim", 0));
       }},
      {"ReverseV2", reverse_axes, "", constant(1)},
      {"Roll", roll, "", constant(2)},
      {"SpaceToBatch", move_square_batch<space_to_batch>},
      {"SpaceToBatchND", move_batch<space_to_batch>},
      {"SpaceToDepth", move_depth<space_to_depth>},
      {"Squeeze", drop_axes},
      {"Transpose", permute, "", constant(1)},

      {"Concat", [](const Call& in) { return concat(in.range(1, in.size()), in.constant(0)); }},
      {"ConcatV2",
       [](const Call& in) {
         return concat(in.range(0, in.size() - 1), in.constant(in.size() - 1));
       }},
      {"MirrorPad", mirror_pad},
      {"Pack", [](const Call& in) { return stack(in.range(0, in.size()), in.integer("axis", 0)); }},
      {"Pad", [](const Call& in) { return pad_with(in, op::Pad::constant); }},
      {"PadV2", [](const Call& in) { return pad_with(in, op::Pad::constant, in[2]); }},
      {"Slice", [](const Call& in) { return slice_by_size(in[0], in[1], in[2]); }},
      {"Split",
       [](const Call& in) { return split(in[1], in.constant(0), part_count(in, "num_split")); }},
      {"SplitV",
       [](const Call& in) {
         return split(in[0], in.constant(2), in[1], part_count(in, "num_split"));
       }},
      {"StridedSlice", [](const Call& in) { return slice_with_masks(in[0], in); }},
      {"StridedSliceGrad", unslice},
      {"TensorStridedSliceUpdate", update_slice},
      {"Unpack", unstack},
      {"UnravelIndex", unravel},
  };
  return operators;
}

}  // namespace forerun::import::tensorflow
