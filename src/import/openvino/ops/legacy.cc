// The layers that only legacy files have, or that mean something else in them.
#include <algorithm>

#include "import/openvino/operators.h"
#include "import/openvino/scope.h"

namespace forerun::import::openvino {
namespace {

Value scale_and_shift(const Call& call) {
  Value x = call[0];
  const auto part = [&](size_t index, const char* blob) {
    return call.optional(index) ? reshape(call[index], Ints{-1}) : call.blob(blob);
  };
  if (const Value scale = part(1, "weights")) x = x * per_channel(scale, x);
  if (const Value shift = part(2, "biases")) x = x + per_channel(shift, x);
  return x;
}

// The weights are the variances, and the biases are the means.
Value normalize_legacy_batch(const Call& call) {
  const Value x = call[0];
  return normalize(x, per_channel(call.blob("biases"), x), per_channel(call.weights(), x),
                   call.real("epsilon"), {}, {});
}

// (scale * x + shift) ^ power
Value scaled_power(const Call& call) {
  const float scale = call.real("scale", 1), shift = call.real("shift", 0);
  const float exponent = call.real("power", 1);
  Value x = cast(call[0], DType::float32);
  if (scale != 1) x = x * scale;
  if (shift != 0) x = x + shift;
  return exponent == 1 ? x : power(x, exponent);
}

// Any number of operands, combined from the left. Only a sum has coefficients.
Value eltwise(const Call& call) {
  constexpr Function::Kind kinds[] = {
      Function::add,        Function::multiply, Function::multiply,   Function::maximum,
      Function::minimum,    Function::subtract, Function::divide,     Function::power,
      Function::modulo,     Function::equal,    Function::not_equal,  Function::less,
      Function::less_equal, Function::less,     Function::less_equal, Function::bit_and,
      Function::bit_or,     Function::bit_xor,  Function::subtract};
  const int operation = call.choice(
      "operation", {"sum", "mul", "prod", "max", "min", "sub", "div", "pow", "floor_mod", "equal",
                    "not_equal", "less", "less_equal", "greater", "greater_equal", "logical_and",
                    "logical_or", "logical_xor", "squared_diff"});
  const Function function{kinds[operation]};
  const std::string name = lower_case(call.text("operation", ""));
  const std::vector<float> coefficients = call.reals("coeff");
  if (!coefficients.empty() && coefficients.size() != call.operands().size()) {
    invalid("it has {} coefficients for {} inputs", coefficients.size(), call.operands().size());
  }
  const bool mixed = std::any_of(call.operands().begin(), call.operands().end(),
                                 [&](Value operand) { return operand.dtype() != call[0].dtype(); });
  const DType dtype = function.needs_bits() ? DType::boolean
                      : mixed               ? DType::float32
                                            : call[0].dtype();
  const auto operand = [&](size_t index) {
    const Value x = cast(call[index], dtype);
    const bool scaled = operation == 0 && !coefficients.empty() && coefficients[index] != 1;
    return scaled ? x * coefficients[index] : x;
  };
  Value result = operand(0);
  for (size_t index = 1; index < call.operands().size(); ++index) {
    result = name.starts_with("greater") ? map(function.kind, operand(index), cast(result, dtype))
                                         : map(function.kind, cast(result, dtype), operand(index));
    if (name == "squared_diff") result = result * result;
  }
  return result;
}

// The legacy runtime gives these layers' results the shapes that the file declares. Only after a
// layer whose shape depends on data do their attributes count.
template <Value (*ByAttributes)(const Call&)>
Value reshape_as_declared(const Call& call) {
  const Shape& declared = call.declared();
  if (!call[0].type().is_static() || call.is_reshaped() ||
      call[0].shape().count() != declared.count()) {
    return ByAttributes(call);
  }
  return reshape(call[0], call.builder().integers({declared.begin(), declared.end()}));
}

// `dim` replaces `num_axes` axes from `axis` on.
Value reshape_axes(const Call& call) {
  const Value x = call[0];
  if (call.optional(1)) return apply(op::Reshape{true}, {x, call.vector(1)});
  const int64_t first = call.integer("axis", 0), count = call.integer("num_axes", -1);
  Ints shape(normalize_axis(first, x.rank() + 1), 0);
  const int64_t end = count < 0 ? to_end : checked_add(std::ssize(shape), count);
  for (const int64_t extent : call.integers("dim")) shape.push_back(extent);
  return apply(op::Reshape{true},
               {x, concat({call.builder().integers(shape), extents_of(x, end)}, 0)});
}

Value flatten(const Call& call) {
  const int last = normalize_axis(call.integer("end_axis", -1), call[0].rank());
  return merge_axes(call[0], call.integer("axis", 1), last + 1);
}

Value drop_legacy_axes(const Call& call) { return squeeze(call[0], call[1].integers()); }
Value insert_legacy_axes(const Call& call) { return unsqueeze(call[0], call[1].integers()); }

Values split_as_declared(const Call& call) {
  const int64_t axis = call.integer("axis", 1);
  const Value x = call[0];
  const Shape& stated = call.layer().inputs[0].shape;
  if (call.is_reshaped() && x.extent(axis) != stated[normalize_axis(axis, stated.rank())]) {
    unsupported("the sizes of its parts hold only for the shape {} that the file states", stated);
  }
  Ints sizes;
  for (const Port& port : call.layer().outputs) {
    sizes.push_back(port.shape[normalize_axis(axis, port.shape.rank())]);
  }
  return split(x, axis, call.builder().integers(sizes), std::ssize(sizes));
}

// The sizes come from `dim`, `crop_end` or a second input, and all agree with the declared shape.
int64_t cropped_extent(const Call& call, int axis, size_t index) {
  const int64_t declared = call.declared()[axis];
  if (!call.scope().session().translator.is_reshaped()) return declared;
  const Value model = call.optional(1) ? call[1] : call[0];
  if (model.extent(axis) == Shape::free) unsupported("it cannot crop an axis of free extent");
  if (call.optional(1)) return model.extent(axis);
  const bool keeps_margins = index < call.integers("crop_end").size();
  const Shape& stated = call.layer().inputs[0].shape;
  return keeps_margins ? declared + model.extent(axis) - stated[normalize_axis(axis, stated.rank())]
                       : declared;
}

// Version 2 has a <crop> for each axis.
Value crop(const Call& call) {
  Ints axes = call.integers("axis"), offsets = call.integers(call.either("offset", "crop_begin"));
  for (const pugi::xml_node element : call.layer().data.children("crop")) {
    axes.push_back(attributes_of(element).integer("axis"));
    offsets.push_back(attributes_of(element).integer("offset", 0));
  }
  if (axes.size() != offsets.size()) {
    invalid("it has the offsets {} for the axes {}", list_text(offsets), list_text(axes));
  }
  Value x = call[0];
  const Shape& declared = call.declared();
  for (size_t at = 0; at < axes.size(); ++at) {
    const int axis = normalize_axis(axes[at], declared.rank());
    const int64_t end = checked_add(offsets[at], cropped_extent(call, axis, at));
    if (offsets[at] < 0 || (x.extent(axis) != Shape::free && end > x.extent(axis))) {
      invalid("the part from {} to {} of axis {} leaves {}", offsets[at], end, axis, x.type());
    }
    x = slice(x, axis, offsets[at], end);
  }
  return x;
}

Value tile_axis(const Call& call) {
  Ints repeats(call[0].rank(), 1);
  repeats[normalize_axis(call.integer("axis", 1), call[0].rank())] = call.integer("tiles");
  return apply(op::Tile{}, {call[0], call.builder().integers(repeats)});
}

// With an axis, the indices or the values along it. Without one, for each item of the batch, the
// indices of its largest elements and then perhaps their values.
Value arg_max(const Call& call) {
  const bool has_axis = call.has("axis");
  const int64_t axis = call.integer("axis", 1), k = call.integer("top_k", 1);
  const Value x = has_axis ? call[0] : merge_axes(call[0], 1);
  const Values best = k == 1
                          ? Values{reduce(Reduction::max, x, {axis}, true),
                                   apply(op::ArgReduce{true, axis, true}, {x})}
                          : call.builder().add(op::TopK{axis}, {x, call.builder().integers({k})});
  Value result = cast(best[1], x.dtype());
  if (call.flag("out_max_val")) result = has_axis ? best[0] : concat({result, best[0]}, 1);
  const Shape& declared = call.declared();
  if (has_axis && declared.rank() == result.rank()) return result;
  Ints shape(declared.begin(), declared.end());
  if (call.is_reshaped() && !shape.empty()) shape[0] = 0;
  return reshape(result, shape);
}

// The legacy runtime pairs the channels [C / b, b] with the pixels [H, W] in an order of its own:
// the shallow tensor's elements are those of [H, C / b, W, b].
template <bool ToSpace>
Value move_legacy_blocks(const Call& call) {
  const int64_t block = call.integer("block_size", 1);
  if (block < 1) invalid("the block size is {}, expected at least 1", block);
  const Value x = call[0].rank() == 2 ? unsqueeze(call[0], {0}) : call[0];
  const auto side = static_cast<double>(block);
  const Value leading = extents_of(x, 0, -3), channels = extent_of(x, -3), size = extents_of(x, -2);
  if (ToSpace) {
    const Value moved = move_axis(move_axis(split_axis(x, -3, {-1, block}), -3, -1), -3, -4);
    const Value y = reshape(moved, concat({leading, channels / (side * side), size * side}, 0));
    return call.declared().rank() == 2 ? squeeze(y, {0}) : y;
  }
  const Value parts = reshape(x, concat({leading, extent_of(x, -2) / side, channels * side,
                                         extent_of(x, -1) / side, x.builder().integers({block})},
                                        0));
  return merge_axes(move_axis(move_axis(parts, -4, -3), -1, -3), -4, -2);
}

Value log_softmax(const Call& call) {
  return apply(op::Softmax{call.integer("axis", -1), true}, {call[0]});
}

Value fill(const Call& call) { return broadcast(reshape(call[1], Ints{}), call.vector(0)); }

}  // namespace

Operators legacy_operators() {
  static constexpr Operator table[] = {
      {"ArgMax", arg_max},
      {"BatchNormalization", normalize_legacy_batch},
      {"Ceil", [](const Call& call) { return map(Function::ceil, call[0]); }},
      {"Copy", [](const Call& call) { return call[0]; }},
      {"Crop", crop, "dim crop_end"},
      {"DepthToSpace", move_legacy_blocks<true>, "mode"},
      {"Eltwise", eltwise},
      {"Expand", [](const Call& call) { return broadcast(call[0], call.vector(1)); }},
      {"Fill", fill},
      {"Flatten", reshape_as_declared<flatten>, "axis end_axis"},
      {"Logistic", [](const Call& call) { return sigmoid(call[0]); }},
      {"LogSoftmax", log_softmax},
      {"Neg", [](const Call& call) { return -call[0]; }},
      {"Not", [](const Call& call) { return logical_not(call[0]); }},
      {"Permute", [](const Call& call) { return transpose(call[0], call.integers("order")); }},
      {"Power", scaled_power},
      {"Reciprocal", [](const Call& call) { return 1 / call[0]; }},
      {"ReLU6", [](const Call& call) { return clamp(call[0], 0, call.real("n", 6)); }},
      {"Reshape", reshape_as_declared<reshape_axes>, "axis dim num_axes special_zero"},
      {"ScaleShift", scale_and_shift, "broadcast axis num_axes bias_term"},
      {"Shape", [](const Call& call) { return cast(shape_of(call[0]), call.declared_type()); }},
      {"Slice", split_as_declared, "slice_dim slice_point num_split*"},
      {"SpaceToDepth", move_legacy_blocks<false>, "mode"},
      {"Split", split_as_declared, "axis num_split*"},
      {"Squeeze", reshape_as_declared<drop_legacy_axes>, "allow_axis_skip dim"},
      {"Tile", tile_axis},
      {"Unsqueeze", reshape_as_declared<insert_legacy_axes>, "dim"},
  };
  return table;
}

}  // namespace forerun::import::openvino
