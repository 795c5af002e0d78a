#include "graph/ops/elementwise.h"

#include "graph/ops/checks.h"

namespace forerun::op {
namespace {

std::optional<Shape> broadcast_all(const Operands& in) {
  Shape shape;
  for (size_t index = 0; index < in.size(); ++index) {
    if (!in[index].shape) return std::nullopt;
    shape = broadcast_shapes(shape, *in[index].shape);
  }
  return shape;
}

void check_scale_and_zero_point(const Operands& in) {
  expect_float(in[1], "the scale");
  if (!is_integer(in[2].dtype)) invalid("the zero point is {}, expected an integer", in[2].dtype);
  if (const std::optional<Shape> shape = broadcast_all(in); shape && !shape->admits(*in[0].shape)) {
    invalid("a scale of {} and a zero point of {} do not fit {}", in[1], in[2], in[0]);
  }
}

}  // namespace

Types Map::infer(const Operands& in) const {
  const int arity = function.arity();
  if (std::ssize(in) != arity)
    invalid("{} takes {} operands, not {}", function.kind, arity, in.size());
  const DType dtype = in[arity - 1].dtype;
  if (arity > 1 && in[arity - 2].dtype != dtype) {
    invalid("{} is given both {} and {}", function.kind, in[arity - 2].dtype, dtype);
  }
  if (arity == 3) expect_dtype(in[0], DType::boolean, "the condition");
  if (is_float(dtype) ? function.needs_bits() : function.needs_float()) {
    invalid("{} is not defined for {}", function.kind, dtype);
  }
  return {{function.compares() ? DType::boolean : dtype, broadcast_all(in)}};
}

Types MapChain::infer(const Operands& in) const {
  for (size_t index = 0; index < in.size(); ++index) {
    expect_dtype(in[index], DType::float32, "an operand");
  }
  return {{DType::float32, broadcast_all(in)}};
}

Types Cast::infer(const Operands& in) const { return {{to, in[0].shape}}; }

Types Quantize::infer(const Operands& in) const {
  expect_float(in[0], "the input");
  check_scale_and_zero_point(in);
  return {{in[2].dtype, in[0].shape}};
}

Types Dequantize::infer(const Operands& in) const {
  check_scale_and_zero_point(in);
  expect_dtype(in[2], in[0].dtype, "the zero point");
  return {{DType::float32, in[0].shape}};
}

}  // namespace forerun::op
