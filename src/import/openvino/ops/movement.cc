// Constants, and the layers that arrange elements.
#include <algorithm>

#include "graph/control_flow.h"
#include "import/common/ops/batch_space.h"
#include "import/common/ops/depth_space.h"
#include "import/common/ops/lookup.h"
#include "import/common/ops/slicing.h"
#include "import/openvino/operators.h"
#include "import/openvino/scope.h"

namespace forerun::import::openvino {
namespace {

Value stored_constant(const Call& call) {
  if (!call.has("element_type") && !call.has("size")) {
    const Value stored = call.blob(call.blobs().first_child().name(), call.declared());
    if (!stored) invalid("it has no value");
    return stored;
  }
  // The first files of version 10 state the type and the shape only on the port.
  const std::vector<Port>& ports = call.layer().outputs;
  const std::string type = call.text("element_type", ports.empty() ? "" : ports[0].precision);
  return call.scope().session().weights.read(call.builder(), call, type, call.shape());
}

Value reshape_to(const Call& call) {
  return apply(op::Reshape{call.flag("special_zero")}, {call[0], call.vector(1)});
}

// An axis that is named and has another extent than 1 stays.
Value drop_axes(const Call& call) {
  if (!call.optional(1) || call.vector(1).extent(0) == 0) return apply(op::Squeeze{}, {call[0]});
  const auto drop = [](const Values& in) {
    Ints axes = in[1].integers();
    std::erase_if(axes, [&](int64_t axis) { return in[0].extent(axis) > 1; });
    return squeeze(in[0], axes);
  };
  return defer({call[0]}, {call[1]}, drop,
               call.flag("allow_axis_skip") ? op::Deferred::shapes : op::Deferred::ranks);
}

Value insert_axes(const Call& call) {
  return defer({call[0]}, {call[1]},
               [](const Values& in) { return unsqueeze(in[0], in[1].integers()); });
}

// An empty order reverses the axes.
Value reorder_axes(const Call& call) {
  return defer({call[0]}, {call[1]}, [](const Values& in) {
    Ints order = in[1].integers();
    if (order.empty()) {
      order = axes_from(0, in[0].rank());
      std::reverse(order.begin(), order.end());
    }
    return transpose(in[0], order);
  });
}

Value broadcast_to(const Call& call) {
  Value x = call[0];
  const Value shape = call.vector(1);
  if (call.choice("mode", {"numpy", "bidirectional", "explicit", "none"}) >= 2) {
    const int rank = Shape::filled(std::max<int64_t>(shape.extent(0), 0), 1).rank();
    const Ints axes = call[2].integers();
    if (!std::is_sorted(axes.begin(), axes.end()))
      invalid("its axes {} do not ascend", list_text(axes));
    const unsigned mapped = axis_mask(axes, rank);
    Ints added = axes_from(0, rank);
    std::erase_if(added, [&](int64_t axis) { return (mapped >> axis & 1) != 0; });
    x = unsqueeze(x, added);
  }
  return broadcast(x, shape);
}

// The shorter of the shape and the repeats gets leading ones.
Value tile(const Call& call) {
  const Value x = call[0], repeats = call.vector(1);
  if (repeats.extent(0) == Shape::free) unsupported("the number of its repeats is open");
  const int64_t extra = Shape::filled(repeats.extent(0), 1).rank() - x.rank();
  const Value ones = call.builder().integers(Ints(std::max<int64_t>(-extra, 0), 1));
  return apply(op::Tile{}, {unsqueeze(x, axes_from(0, extra)), concat({ones, repeats}, 0)});
}

Value pad_sides(const Call& call) {
  const auto mode = static_cast<op::Pad::Mode>(
      call.choice("pad_mode", {"constant", "edge", "reflect", "symmetric"}));
  const Value x = call[0];
  if (!call.optional(1)) {
    return pad(x, call.integers("pads_begin"), call.integers("pads_end"), mode,
               call.builder().scalar(x.dtype(), call.real("pad_value", 0)));
  }
  const Value fill = call.optional(3) ? cast(call[3], x.dtype()) : Value();
  const Types like_x{{x.dtype(), Shape::filled(x.rank(), Shape::free)}};
  // Negative amounts crop after the others have widened, as those may mirror what is cropped.
  const auto expand = [mode](const Values& in) {
    const auto part = [](Value amounts, Function::Kind side) {
      return map(side, amounts, 0).integers();
    };
    const Value widened =
        pad(in[0], part(in[2], Function::maximum), part(in[3], Function::maximum), mode, in[1]);
    return Values{pad(widened, part(in[2], Function::minimum), part(in[3], Function::minimum))};
  };
  return defer({x, fill}, {call.vector(1), call.vector(2)}, like_x, expand)[0];
}

// A backward slice that starts before the front takes the first element, where NumPy takes none.
Value raise_starts(Value x, Value starts, const Ints& axes, const Ints& steps) {
  const int64_t count = std::ssize(steps);
  if (starts.extent(0) != count || std::ssize(axes) != count) return starts;
  Values raised;
  bool changed = false;
  for (int64_t at = 0; at < count; ++at) {
    raised.push_back(slice(starts, 0, at, at + 1));
    if (steps[at] >= 0 || raised.back().number() >= -1.0) continue;
    raised.back() = maximum(raised.back(), -extent_of(x, axes[at]));
    changed = true;
  }
  return changed ? concat(raised, 0) : starts;
}

Value slice_axes(const Call& call) {
  const auto cut = [](const Values& in) {
    const Ints steps = in[3].integers();
    const Ints axes = in[4] ? in[4].integers() : axes_from(0, std::ssize(steps));
    return apply(op::Slice{axes, steps}, {in[0], raise_starts(in[0], in[1], axes, steps), in[2]});
  };
  const Values in{call[0], call.vector(1), call.vector(2), call[3], call.optional(4)};
  if (in[3].is_constant() && (!in[4] || in[4].is_constant())) return cut(in);
  return defer({in[0]}, {in.begin() + 1, in.end()}, cut);
}

// In a legacy file a 0 in the first two masks leaves a bound open, and in a current one a 1 does.
Value slice_strided(const Call& call) {
  const auto mask = [&](const char* name, bool marked_by_zero = false) {
    const Ints flags = call.integers(name);
    int64_t bits = 0;
    for (size_t at = 0; at < std::min<size_t>(flags.size(), 32); ++at) {
      if ((flags[at] == 0) == marked_by_zero) bits |= int64_t{1} << at;
    }
    return bits;
  };
  const SliceMasks masks{mask("begin_mask", call.legacy()), mask("end_mask", call.legacy()),
                         mask("ellipsis_mask"), mask("new_axis_mask"), mask("shrink_axis_mask")};
  Value starts = call.vector(1);
  if (call.optional(3) && call[3].is_constant() && call[3].shape().count() <= 32) {
    Ints steps = call[3].integers(), axes;
    const auto has = [](int64_t bits, size_t at) { return (bits >> at & 1) != 0; };
    int64_t axis = 0;
    for (size_t at = 0; at < steps.size(); ++at) {
      axes.push_back(axis);
      if (has(masks.begin | masks.ellipsis | masks.new_axis | masks.shrink, at)) steps[at] = 1;
      if (!has(masks.new_axis, at)) ++axis;
      if (!has(masks.ellipsis, at)) continue;
      // The axes after an ellipsis count from the back.
      axis = 0;
      for (size_t later = at + 1; later < steps.size(); ++later)
        axis -= has(masks.new_axis, later) ? 0 : 1;
    }
    starts = raise_starts(call[0], starts, axes, steps);
  }
  // An axis that is dropped and has an open start gives its first element.
  if (const int64_t first = masks.begin & masks.shrink; first != 0 && !call.legacy()) {
    if (starts.extent(0) == Shape::free) unsupported("the number of its bounds is open");
    Ints is_first(std::min<int64_t>(starts.extent(0), 32));
    for (size_t at = 0; at < is_first.size(); ++at) is_first[at] = first >> at & 1;
    starts = select(equal(call.builder().integers(is_first), 1), 0, starts);
  }
  return strided_slice(call[0], starts, call.vector(2), call.optional(3), masks);
}

Value range(const Call& call) {
  const DType dtype = call.type("output_type", call[0].dtype());
  const auto bound = [&](size_t index) { return reshape(cast(call[index], dtype), Ints{}); };
  const bool has_fractions = std::any_of(call.operands().begin(), call.operands().end(),
                                         [](Value given) { return is_float(given.dtype()); });
  if (is_float(dtype) || !has_fractions) return apply(op::Range{}, {bound(0), bound(1), bound(2)});
  // The elements are counted before the bounds are cut to integers.
  const auto real = [&](size_t index) {
    return reshape(cast(call[index], DType::float64), Ints{});
  };
  const Value count = maximum(map(Function::ceil, (real(1) - real(0)) / real(2)), 0);
  return bound(0) + count_up(cast(count, dtype)) * bound(2);
}

Value reverse_axes(const Call& call) {
  const bool is_mask = call.choice("mode", {"index", "mask"}) == 1;
  const Ints given = call[1].integers();
  Value x = call[0];
  const unsigned named = is_mask ? 0 : axis_mask(given, x.rank());
  for (int axis = 0; axis < x.rank(); ++axis) {
    const bool masked = is_mask && axis < std::ssize(given) && given[axis] != 0;
    if (masked || (named >> axis & 1) != 0) x = reverse(x, axis);
  }
  return x;
}

Value roll(const Call& call) {
  const Ints axes = call[2].integers();
  const Value shifts = broadcast(call.vector(1), call.builder().integers({std::ssize(axes)}));
  Builder& builder = call.builder();
  Value x = call[0];
  for (int64_t at = 0; at < std::ssize(axes); ++at) {
    const Value cut = map(Function::modulo, -slice(shifts, 0, at, at + 1), extent_of(x, axes[at]));
    const Value rolled = concat({slice(x, axes[at], cut, builder.integers({to_end})),
                                 slice(x, axes[at], builder.integers({0}), cut)},
                                axes[at]);
    x = reshape(rolled, shape_of(x));
  }
  return x;
}

// Channels are shuffled where they lie last, so that the transposes cancel against their
// neighbours.
Value shuffle_channels(const Call& call) {
  const int64_t axis = call.integer("axis", 1), groups = call.integer("group", 1);
  if (groups < 1) invalid("it has {} groups", groups);
  const Value grouped = split_axis(move_axis(call[0], axis, -1), -1, {groups, -1});
  return move_axis(merge_axes(move_axis(grouped, -1, -2), -2), -1, axis);
}

template <Value (*Move)(Value, int64_t, BlockOrder)>
Value move_blocks(const Call& call) {
  const auto order = static_cast<BlockOrder>(call.choice("mode", {"blocks_first", "depth_first"}));
  return to_channels_first(Move(to_channels_last(call[0]), call.integer("block_size", 1), order));
}

// Blocks and amounts have an entry for every axis. With channels first, the work is done with them
// last, where a convolution between the two layers can be recovered.
template <Value (*Move)(Value, const Ints&, Value)>
Value move_batch(const Call& call) {
  Ints block = call[1].integers();
  const Value x = call[0], amounts = stack({call.vector(2), call.vector(3)}, 1);
  if (std::ssize(block) != x.rank() || block.size() < 2 || block[0] != 1) {
    invalid("the block {} does not suit {}", list_text(block), x.type());
  }
  const auto is_idle = [&](int64_t axis) {
    return block.size() > 2 && block[axis] == 1 && amounts.is_constant() &&
           pick(amounts, 0, axis).integers() == Ints{0, 0};
  };
  const int64_t first = is_idle(1) && !is_idle(x.rank() - 1) ? 2 : 1;
  const int64_t end = x.rank() - (is_idle(x.rank() - 1) ? 1 : 0);
  const Value moved =
      Move(first == 2 ? to_channels_last(x) : x, {block.begin() + first, block.begin() + end},
           slice(amounts, 0, first, end));
  return first == 2 ? to_channels_first(moved) : moved;
}

Value eye(const Call& call) {
  const Value rows = unsqueeze(count_up(call.vector(0)), {1}), columns = count_up(call.vector(1));
  const Value ones =
      cast(equal(columns - rows, call.vector(2)), call.type("output_type", DType::float32));
  return call.optional(3) ? broadcast(ones, concat({call.vector(3), shape_of(ones)}, 0)) : ones;
}

}  // namespace

Operators movement_operators() {
  static constexpr Operator table[] = {
      {"BatchToSpace", move_batch<batch_to_space>},
      {"Broadcast", broadcast_to},
      {"Concat", [](const Call& call) { return concat(call.operands(), call.integer("axis", 1)); }},
      {"Const", stored_constant, "offset size shape"},
      {"Constant", stored_constant, "offset size shape"},
      {"DepthToSpace", move_blocks<depth_to_space>},
      {"Eye", eye},
      {"Pad", pad_sides, "pad_value pads_begin pads_end"},
      {"Range", range},
      {"Reshape", reshape_to},
      {"Reverse", reverse_axes},
      {"ReverseSequence",
       [](const Call& call) {
         return reverse_sequences(call[0], call[1], call.integer("seq_axis", 1),
                                  call.integer("batch_axis", 0));
       }},
      {"Roll", roll},
      {"ShapeOf",
       [](const Call& call) {
         return cast(shape_of(call[0]), call.type("output_type", DType::int64));
       }},
      {"ShuffleChannels", shuffle_channels},
      {"Slice", slice_axes, "slice_dim slice_point num_split*"},
      {"SpaceToBatch", move_batch<space_to_batch>},
      {"SpaceToDepth", move_blocks<space_to_depth>},
      {"Split",
       [](const Call& call) {
         return split(call[0], call.constant(1), call.integer("num_splits"));
       },
       "axis num_split*"},
      {"Squeeze", drop_axes, "allow_axis_skip dim"},
      {"StridedSlice", slice_strided},
      {"Tile", tile},
      {"Transpose", reorder_axes},
      {"Unsqueeze", insert_axes, "dim"},
      {"VariadicSplit",
       [](const Call& call) {
         return split(call[0], call.constant(1), call[2], std::ssize(call.layer().outputs));
       },
       "axis"},
  };
  return table;
}

}  // namespace forerun::import::openvino
