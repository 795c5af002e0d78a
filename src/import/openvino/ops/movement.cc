// Constants, and the layers that arrange elements.
#include <algorithm>

#include "graph/control_flow.h"
#include "import/common/batch_space.h"
#include "import/common/depth_space.h"
#include "import/common/lookup.h"
#include "import/common/slicing.h"
#include "import/openvino/operators.h"
#include "import/openvino/scope.h"

namespace forerun::import::openvino {
namespace {

Value constant(const Call& call) {
  if (!call.has("element_type") && !call.has("size")) {
    const Value stored = call.blob(call.blobs().first_child().name(), call.declared());
    if (!stored) invalid("it has no value");
    return stored;
  }
  // The first files of version 10 state the type and the shape only on the port.
  const std::vector<Port>& ports = call.layer().outputs;
  const std::string_view type =
      call.has("element_type") || ports.empty() ? call.text("element_type") : ports[0].precision;
  const Tensor stored = call.scope().session().weights.read(call, type, call.shape());
  return cast(call.builder().constant(stored), computed_type(type));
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
    const unsigned mapped = axis_mask(call[2].integers(), rank);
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

Value slice_axes(const Call& call) {
  const auto cut = [](const Values& in) {
    const Ints steps = in[3].integers();
    return apply(op::Slice{in[4] ? in[4].integers() : axes_from(0, std::ssize(steps)), steps},
                 {in[0], in[1], in[2]});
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
  return strided_slice(call[0], call.vector(1), call.vector(2), call.optional(3),
                       {mask("begin_mask", call.legacy()), mask("end_mask", call.legacy()),
                        mask("ellipsis_mask"), mask("new_axis_mask"), mask("shrink_axis_mask")});
}

Value range(const Call& call) {
  const DType dtype = call.type("output_type", call[0].dtype());
  const auto bound = [&](size_t index) { return reshape(cast(call[index], dtype), Ints{}); };
  return apply(op::Range{}, {bound(0), bound(1), bound(2)});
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

constexpr Operator table[] = {
    {"BatchToSpace", move_batch<batch_to_space>},
    {"Broadcast", broadcast_to},
    {"Concat", [](const Call& call) { return concat(call.operands(), call.integer("axis", 1)); }},
    {"Const", constant},
    {"Constant", constant},
    {"DepthToSpace", move_blocks<depth_to_space>},
    {"Eye", eye},
    {"Pad", pad_sides},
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
    {"Slice", slice_axes},
    {"SpaceToBatch", move_batch<space_to_batch>},
    {"SpaceToDepth", move_blocks<space_to_depth>},
    {"Split",
     [](const Call& call) { return split(call[0], call.constant(1), call.integer("num_splits")); }},
    {"Squeeze", drop_axes},
    {"StridedSlice", slice_strided},
    {"Tile", tile},
    {"Transpose", reorder_axes},
    {"Unsqueeze", insert_axes},
    {"VariadicSplit",
     [](const Call& call) {
       return split(call[0], call.constant(1), call[2], std::ssize(call.layer().outputs));
     }},
};

}  // namespace

Operators movement_operators() { return table; }

}  // namespace forerun::import::openvino
