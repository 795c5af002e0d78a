// Interpolate in its three versions, and the legacy Interp and Resample.
#include <algorithm>
#include <cmath>
#include <functional>

#include "graph/control_flow.h"
#include "import/common/pictures/resize_axes.h"
#include "import/openvino/operators.h"
#include "import/openvino/scope.h"

namespace forerun::import::openvino {
namespace {

using op::Resize;

// The pads may be listed for the first axes only.
Value padded_input(const Call& call) {
  Ints before = call.integers("pads_begin"), after = call.integers("pads_end");
  before.resize(call[0].rank());
  after.resize(call[0].rank());
  return pad(call[0], before, after);
}

Stretches read_stretches(Value x, const Ints& axes, Value amounts, bool are_scales) {
  if (amounts.extent(0) != Shape::free && amounts.extent(0) != std::ssize(axes)) {
    invalid("it has {} sizes or scales for the axes {}", amounts.extent(0), list_text(axes));
  }
  Stretches stretches;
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
      stretches[axis] = {size, scale};
    } else {
      stretches[axis] = stretch_to(x, axis, cast(amount, DType::int64));
    }
  }
  return stretches;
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
  return resize_axes({op, op.method == Resize::nearest}, x,
                     read_stretches(x, axes, call.vector(1), false));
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
  // Pillow's cubic has its own coefficient, whatever the file says.
  const Resize op{.method = methods[mode],
                  .coordinates = pillow ? Resize::half_pixel : coordinates[places],
                  .rounding = roundings[rounding],
                  .cubic_coefficient = pillow ? -0.5F : call.real("cube_coeff", -0.75F),
                  .exclude_outside = pillow || mode == linear,
                  .antialias = pillow || (mode == linear && call.flag("antialias"))};

  // Before opset 11 both the sizes and the scales are there.
  const bool are_scales = call.choice("shape_calculation_mode", {"sizes", "scales"}) == 1;
  const bool has_both = call.opset() < 11;
  const Value x = padded_input(call), axes = call.optional(has_both ? 3 : 2);
  const Value amounts = call[has_both && are_scales ? 2 : 1];
  const bool simple = mode == nearest && rounding == 4;
  const bool blurs = op.antialias && !pillow && x.rank() < 5;
  const auto expand = [op, simple, pillow, blurs, are_scales,
                       listed = axes ? axes.integers() : axes_from(0, x.rank())](const Values& in) {
    Stretches stretches = read_stretches(in[0], listed, in[1], are_scales);
    // Pillow's filters know only the sizes.
    for (auto& [axis, target] : stretches) {
      if (pillow && target.scale.number() != 1.0) target = stretch_to(in[0], axis, target.size);
      if (blurs && target.scale.number() < 1.0) {
        unsupported(
            "OpenVINO's plugins disagree on linear antialias; convert with bilinear_pillow");
      }
    }
    return Values{resize_axes({op, simple}, in[0], stretches)};
  };
  if (!Resizing{op, simple}.moves_idle_axes() && !blurs) return expand({x, amounts})[0];
  // Only the shapes tell which axes stay, and which shrink.
  return defer({x}, {amounts}, {{x.dtype(), Shape::filled(x.rank(), Shape::free)}}, expand,
               op::Deferred::shapes)[0];
}

// The legacy runtime takes the size of the result from the file.
Value resize_as_declared(const Call& call, const Resize& op, Value x) {
  const Shape& declared = call.declared();
  if (declared.rank() < 3) invalid("its output has the shape {}", declared);
  Value sizes = call.builder().integers({declared.begin() + 2, declared.end()});
  if (call.optional(1) && call[1].rank() == x.rank()) {
    sizes = call.scope().session().translator.is_reshaped() ? extents_of(call[1], 2) : sizes;
  } else if (call.is_reshaped(2) && call.real("height", 0) == 0) {
    // These layers round a fractional size in several ways.
    const float factor = call.real("factor", 0);
    if (factor < 1 || factor != std::floor(factor) ||
        (call.layer().key == "interp" && factor == 1)) {
      unsupported("the size of its result is known only for the shape that the file states");
    }
    sizes = extents_of(x, 2) * factor;
  }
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

}  // namespace

Operators resize_operators() {
  static constexpr Operator table[] = {
      {"Interp", interp, "factor height width shrink_factor zoom_factor"},
      {"Interpolate", interpolate,
       "antialias cube_coeff factor height width shrink_factor zoom_factor"},
      {"Resample", resample, "antialias factor height width fx fy"},
  };
  return table;
}

}  // namespace forerun::import::openvino
