#include "export/resize.h"

#include "import/common/ops/lookup.h"
#include "passes/match.h"

namespace forerun::exporter {
namespace {

using op::Resize;

Value as_real(Value x) { return cast(x, DType::float32); }

bool all_hold(Value conditions) { return reduce_all(Reduction::min, conditions).number() == 1.0; }

// Without scales the op places its samples as TensorFlow does, which rounds otherwise than ONNX at
// a tie. The same arithmetic in the graph picks the same pixels.
Value gather_nearest(Value x, Value sizes, const Resize& op) {
  for (int axis = 2; axis < x.rank(); ++axis) {
    const Value size = as_real(slice(sizes, 0, axis - 2, axis - 1)),
                extent = as_real(extent_of(x, axis));
    const Value at = import::count_up(size);
    const Value place =
        op.coordinates == Resize::align_corners  ? at * ((extent - 1) / maximum(size - 1, 1))
        : op.coordinates == Resize::asymmetric   ? at * (extent / size)
        : op.coordinates == Resize::pixel_center ? (at + 0.5) * (extent / size)
                                                 : (at + 0.5) * (extent / size) - 0.5;
    const Value rounded = op.rounding == Resize::floor       ? map(Function::floor, place)
                          : op.rounding == Resize::ceil      ? map(Function::ceil, place)
                          : op.rounding == Resize::half_down ? map(Function::ceil, place - 0.5)
                                                             : map(Function::floor, place + 0.5);
    x = gather(x, cast(minimum(maximum(rounded, 0), extent - 1), DType::int64), axis);
  }
  return x;
}

// Whether scales that come at run time are the quotients of the new sizes and the old.
bool are_quotients(Value scales) {
  if (scales.op<op::Concat>() == nullptr) {
    return passes::is_map(scales, Function::divide) || scales.number() == 1.0;
  }
  for (size_t index = 0; index < scales.producer()->inputs.size(); ++index) {
    if (!are_quotients(scales.operand(index))) return false;
  }
  return true;
}

Attributes attributes_of(Resize op) {
  if (op.coordinates == Resize::pixel_center) {
    if (op.method != Resize::nearest || op.rounding != Resize::floor) {
      unsupported("tf_half_pixel_for_nn cannot be written as ONNX, which has dropped it");
    }
    op.coordinates = Resize::half_pixel;
    op.rounding = Resize::half_up;
  }
  constexpr const char* methods[] = {"nearest", "linear", "cubic"};
  constexpr const char* coordinates[] = {"half_pixel", "pytorch_half_pixel", "half_pixel_symmetric",
                                         "",           "asymmetric",         "align_corners"};
  constexpr const char* roundings[] = {"floor", "ceil", "round_prefer_floor", "round_prefer_ceil"};
  // Within a linear filter's reach, the edge and what is left after dropping it are the same.
  const bool excludes = op.exclude_outside && (op.method == Resize::cubic || op.antialias);
  return {{"mode", methods[op.method]},
          {"coordinate_transformation_mode", coordinates[op.coordinates]},
          {"nearest_mode", roundings[op.rounding]},
          {"cubic_coeff_a", double{op.cubic_coefficient}},
          {"exclude_outside", int64_t{excludes}},
          {"antialias", int64_t{op.antialias}}};
}

}  // namespace

Values lower_resize(const Use& use, const Resize& op) {
  const Value x = use[0], scales = use[2], extents = extents_of(x, 2);
  const Value sizes = use[1] ? int64_vector(use[1]) : Value();
  const bool has_no_ties = sizes && op.coordinates != Resize::align_corners &&
                           all_hold(equal(map(Function::modulo, sizes, extents), 0));
  if (!scales && op.method == Resize::nearest && op.coordinates != Resize::half_pixel_or_first &&
      !has_no_ties) {
    return {gather_nearest(x, sizes, op)};
  }
  // ONNX takes sizes or scales, and derives the other.
  const bool by_sizes = sizes && (!scales || (!scales.is_constant() && are_quotients(scales)) ||
                                  all_hold(equal(as_real(sizes) / as_real(extents), scales)));
  if (!by_sizes && sizes.is_constant() && extents.is_constant() &&
      !all_hold(equal(cast(as_real(extents) * scales, DType::int64), sizes))) {
    unsupported("sizes and scales that do not follow from each other cannot be written as ONNX");
  }
  const Value ones = use.builder().constant(Tensor::of<float>({2}, {1, 1}));
  return use.as("Resize",
                {x,
                 {},
                 by_sizes ? Value() : concat({ones, scales}, 0),
                 by_sizes ? concat({extents_of(x, 0, 2), sizes}, 0) : Value()},
                attributes_of(op), op.coordinates == Resize::half_pixel_symmetric ? 19 : 0);
}

}  // namespace forerun::exporter
