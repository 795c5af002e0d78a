#include "graph/ops/reduction.h"

#include "graph/ops/checks.h"

namespace forerun::op {

Types Reduce::infer(const Operands& in) const {
  if (!in[0].shape) return {in[0]};
  const Shape& x = *in[0].shape;
  const unsigned reduced = axis_mask(axes, x.rank());
  Shape result;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if ((reduced >> axis & 1) == 0) {
      result.push_back(x[axis]);
    } else if (keep_axes) {
      result.push_back(1);
    }
  }
  return {{in[0].dtype, result}};
}

Types ArgReduce::infer(const Operands& in) const {
  const std::optional<Shape> shape =
      Reduce{.axes = {axis}, .keep_axes = keep_axis}.infer(in)[0].shape;
  if (in[0].extent(axis) == 0 && shape->count() > 0) invalid("axis {} of {} is empty", axis, in[0]);
  return {{DType::int64, shape}};
}

Types Accumulate::infer(const Operands& in) const {
  if (in[0].shape) normalize_axis(axis, in[0].shape->rank());
  return {in[0]};
}

Types Softmax::infer(const Operands& in) const {
  expect_float(in[0], "the input");
  if (in[0].shape) normalize_axis(axis, in[0].shape->rank());
  return {in[0]};
}

Types LayerNorm::infer(const Operands& in) const {
  expect_float(in[0], "the input");
  const Shape vector{in[0].extent(-1)};
  expect_optional(in, 1, in[0].dtype, vector, "the scale");
  expect_optional(in, 2, in[0].dtype, vector, "the bias");
  return {in[0]};
}

}  // namespace forerun::op
