// Interpolate in its three versions, and the legacy Interp and Resample.
#include <algorithm>
#include <functional>
#include <map>

#include "graph/control_flow.h"
#include "graph/ops/spatial.h"
#include "import/openvino/operators.h"

namespace forerun::import::openvino {
namespace {

using op::Resize;

// The new extent of one axis and its scale, with one element each.
struct Target {
  Value size;
  Value scale;
};
using Targets = std::map<int64_t, Target>;

Target target_of_size(Value x, int64_t axis, Value size) {
  return {size, cast(size, DType::float32) / cast(extent_of(x, axis), DType::float32)};
}

// Resizes the spatial axes of a channels-last x, which are axes `first` and on of `targets`.
Value resize_inner(Resize op, bool simple, Value x, const Targets& targets, int64_t first) {
  Values sizes, scales;
  for (int64_t axis = 1; axis < x.rank() - 1; ++axis) {
    const auto found = targets.find(first + axis - 1);
    const bool stays = found == targets.end();
    sizes.push_back(stays ? extent_of(x, axis) : found->second.size);
    scales.push_back(stays ? x.builder().constant(Tensor::of<float>({1}, {1}))
                           : found->second.scale);
  }
  const Values in{x, concat(sizes, 0), concat(scales, 0)};
  const Value result = apply(op, in);
  if (!simple) return result;
  // "Simple" rounding goes up on an axis that shrinks, and down on the others.
  const auto expand = [op](const Values& known) {
    const std::vector<float> factors = to_floats(known[2].tensor());
    const auto [least, most] = std::minmax_element(factors.begin(), factors.end());
    if (*least < 1 && *most > 1)
      unsupported("simple rounding on axes that shrink and grow at once");
    Resize rounded = op;
    rounded.rounding = *least < 1 ? Resize::ceil : Resize::floor;
    return Values{apply(rounded, known)};
  };
  return defer({x}, {in[1], in[2]}, {result.type()}, expand)[0];
}

// Whether an axis that keeps its size would be moved by half a pixel that does not round away.
bool moves_idle_axes(const Resize& op, bool simple) {
  const bool rounds_down =
      !simple && (op.rounding == Resize::floor || op.rounding == Resize::half_down);
  return op.coordinates == Resize::pixel_center && !(op.method == Resize::nearest && rounds_down);
}

Value resize(const Resize& op, bool simple, Value x, Targets targets) {
  std::erase_if(targets, [](const auto& entry) { return entry.second.scale.number() == 1.0; });
  // An axis that is not spatial in either layout is resized alone.
  const auto resize_alone = [&](int64_t axis) {
    const Value before = extents_of(x, 0, axis), after = extents_of(x, axis + 1);
    const Value lines = merge_axes(merge_axes(x, axis + 1), 0, axis);
    x = reshape(resize_inner(op, simple, lines, targets, axis),
                concat({before, targets[axis].size, after}, 0));
    targets.erase(axis);
  };
  if (targets.contains(0)) resize_alone(0);
  const bool one_by_one = x.rank() < 3 || x.rank() > 5 || moves_idle_axes(op, simple);
  while (!targets.empty() && one_by_one) resize_alone(targets.begin()->first);
  if (targets.contains(1) && targets.contains(x.rank() - 1)) resize_alone(1);
  if (targets.empty()) return x;
  if (targets.contains(1)) return resize_inner(op, simple, x, targets, 1);
  return to_channels_first(resize_inner(op, simple, to_channels_last(x), targets, 2));
}

// The pads may be listed for the first axes only.
Value padded_input(const Call& call) {
  Ints before = call.integers("pads_begin"), after = call.integers("pads_end");
  before.resize(call[0].rank());
  after.resize(call[0].rank());
  return pad(call[0], before, after);
}

Targets read_targets(Value x, const Ints& axes, Value amounts, bool are_scales) {
  if (amounts.extent(0) != Shape::free && amounts.extent(0) != std::ssize(axes)) {
    invalid("it has {} sizes or scales for the axes {}", amounts.extent(0), list_text(axes));
  }
  Targets targets;
  for (int64_t at = 0; at < std::ssize(axes); ++at) {
    const int axis = normalize_axis(axes[at], x.rank());
    const Value amount = gather(amounts, x.builder().integers({at}));
    if (are_scales) {
      Value scale = cast(amount, DType::float32);
      const Value extent = extent_of(x, axis);
      const Value size = cast(cast(extent, DType::float32) * scale + 1e-6, DType::int64);
      // A scale that is too small to add a cell leaves the axis as it is.
      if (const std::optional<double> known = scale.number();
          !known || (*known > 1 && *known < 2)) {
        scale = select(equal(size, extent), 1, scale);
      }
      targets[axis] = {size, scale};
    } else {
      targets[axis] = target_of_size(x, axis, cast(amount, DType::int64));
    }
  }
  return targets;
}

Value interpolate_by_sizes(const Call& call) {
  const Value x = padded_input(call);
  constexpr Resize::Method methods[] = {Resize::nearest, Resize::linear, Resize::cubic,
                                        Resize::linear};
  Resize op{.method = methods[call.choice("mode", {"nearest", "linear", "cubic", "linear_onnx"})],
            .coordinates = Resize::asymmetric};
  const Ints axes = call.integers("axes");
  // The specification pairs the sizes with the axes as listed, and OpenVINO with the sorted axes.
  if (std::adjacent_find(axes.begin(), axes.end(), std::greater_equal()) != axes.end()) {
    unsupported("the axes {} do not ascend, so their sizes are ambiguous", list_text(axes));
  }
  if (call.flag("antialias") && op.method == Resize::linear && x.rank() == 5) {
    unsupported("antialias on volumes is not supported before opset 4");
  }
  const auto is_padded = [&](const char* side) {
    const Ints pads = call.integers(side);
    return pads != Ints(pads.size(), 0);
  };
  if (call.flag("align_corners", true)) {
    op.coordinates = Resize::align_corners;
  } else if (op.method == Resize::linear && !is_padded("pads_begin") && !is_padded("pads_end") &&
             (x.rank() != 4 || axes != Ints{2, 3})) {
    // OpenVINO keeps the origins together only for the two axes of a picture, or with pads.
    op.coordinates = Resize::half_pixel;
  }
  return resize(op, op.method == Resize::nearest, x, read_targets(x, axes, call.vector(1), false));
}

Value interpolate(const Call& call) {
  if (call.opset() < 4) return interpolate_by_sizes(call);
  enum Mode : uint8_t { nearest, linear, linear_onnx, cubic, bilinear_pillow, bicubic_pillow };
  constexpr Resize::Method methods[] = {Resize::nearest, Resize::linear, Resize::linear,
                                        Resize::cubic,   Resize::linear, Resize::cubic};
  constexpr Resize::Coordinates coordinates[] = {Resize::half_pixel, Resize::half_pixel_or_first,
                                                 Resize::asymmetric, Resize::pixel_center,
                                                 Resize::align_corners};
  constexpr Resize::Rounding roundings[] = {Resize::half_down, Resize::half_up, Resize::floor,
                                            Resize::ceil, Resize::floor};
  const int mode = call.choice(
      "mode", {"nearest", "linear", "linear_onnx", "cubic", "bilinear_pillow", "bicubic_pillow"});
  const int rounding = call.choice(
      "nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "simple"});
  const int places = call.choice(
      "coordinate_transformation_mode",
      {"half_pixel", "pytorch_half_pixel", "asymmetric", "tf_half_pixel_for_nn", "align_corners"});
  const bool pillow = mode >= bilinear_pillow;
  const Resize op{.method = methods[mode],
                  .coordinates = pillow ? Resize::half_pixel : coordinates[places],
                  .rounding = roundings[rounding],
                  .cubic_coefficient = call.real("cube_coeff", -0.75F),
                  .exclude_outside = pillow || mode == linear,
                  .antialias = pillow || (mode == linear && call.flag("antialias"))};

  // Before opset 11 both the sizes and the scales are there.
  const bool are_scales = call.choice("shape_calculation_mode", {"sizes", "scales"}) == 1;
  const bool has_both = call.opset() < 11;
  const Value x = padded_input(call), axes = call.optional(has_both ? 3 : 2);
  const Value amounts = call[has_both && are_scales ? 2 : 1];
  const bool simple = mode == nearest && rounding == 4;
  const auto expand = [op, simple, pillow, are_scales,
                       listed = axes ? axes.integers() : axes_from(0, x.rank())](const Values& in) {
    Targets targets = read_targets(in[0], listed, in[1], are_scales);
    // Pillow's filters know only the sizes.
    for (auto& [axis, target] : targets) {
      if (pillow && target.scale.number() != 1.0) target = target_of_size(in[0], axis, target.size);
    }
    return Values{resize(op, simple, in[0], targets)};
  };
  if (!moves_idle_axes(op, simple)) return expand({x, amounts})[0];
  // Only the shapes tell which axes to leave out.
  return defer({x}, {amounts}, {{x.dtype(), Shape::filled(x.rank(), Shape::free)}}, expand,
               op::Deferred::shapes)[0];
}

// The legacy runtime takes the size of the result from the file.
Value resize_as_declared(const Call& call, const Resize& op, Value x) {
  const Shape& declared = call.declared();
  if (declared.rank() < 3) invalid("its output has the shape {}", declared);
  const Value sizes = call.builder().integers({declared.begin() + 2, declared.end()});
  return to_channels_first(apply(op, {to_channels_last(x), sizes}));
}

// The pads are negative and crop, as in Caffe.
Value interp(const Call& call) {
  const int64_t before = call.integer("pad_beg", 0), after = call.integer("pad_end", 0);
  const bool corners = call.flag("align_corners", true);
  return resize_as_declared(call,
                            {Resize::linear, corners ? Resize::align_corners : Resize::asymmetric},
                            pad(call[0], {0, 0, before, before}, {0, 0, after, after}));
}

Value resample(const Call& call) {
  if (call.choice("type", {"caffe.resampleparameter.nearest", "caffe.resampleparameter.linear"}) ==
      0) {
    return resize_as_declared(call, {.coordinates = Resize::pixel_center}, call[0]);
  }
  const Resize op{
      .method = Resize::linear, .exclude_outside = true, .antialias = call.flag("antialias")};
  return resize_as_declared(call, op, call[0]);
}

constexpr Operator table[] = {
    {"Interp", interp},
    {"Interpolate", interpolate},
    {"Resample", resample},
};

}  // namespace

Operators resize_operators() { return table; }

}  // namespace forerun::import::openvino
