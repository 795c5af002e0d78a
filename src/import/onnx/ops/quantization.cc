// Quantised operators, as Quantize and Dequantize around the float ones.
#include "import/onnx/ops/quantization.h"
#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/compressed.h"
#include "import/common/ops/lookup.h"
#include "import/onnx/operators.h"
#include "import/onnx/ops/axes.h"
#include "import/onnx/tensors.h"

namespace forerun::import::onnx {
namespace {

bool is_single(Value parameter) { return parameter.shape().count() == 1; }

// Shapes a scale or a zero point to broadcast against x. One with several axes does so already.
Value spread_along(Value parameter, Value x, int64_t axis) {
  if (is_single(parameter)) return reshape(parameter, Ints{});
  if (parameter.rank() != 1) return parameter;
  return with_trailing_axes(parameter,
                            axis < 0 ? -1 - axis : x.rank() - 1 - normalize_axis(axis, x.rank()));
}

// A zero point of the scale's shape.
Value zero_point_or_zero(Value zero_point, Value scale, DType dtype) {
  return zero_point ? zero_point : broadcast(scale.builder().scalar(dtype, 0), shape_of(scale));
}

Value minus_zero_point(Value q, Value zero_point, int64_t axis) {
  const Value wide = cast(q, DType::int32);
  return zero_point ? wide - cast(spread_along(zero_point, q, axis), DType::int32) : wide;
}

// Integers of fewer than 8 bits are read as bytes.
Value unwrapped(Value value) {
  const auto* wrapped = value.op<Wrapped>();
  return wrapped != nullptr && wrapped->kind == Wrapped::narrow ? value.operand(0)
                                                                : expect_tensor(value);
}

// Gives each element the scale or the zero point of its block, in float32.
Value by_block(const Call& node, Value parameter) {
  if (!parameter) return node.builder().scalar(DType::float32, 0);
  const int64_t axis = node.integer("axis", 1);
  const Value blocks = positions(node[0], axis) / static_cast<double>(node.integer("block_size"));
  return gather(cast(parameter, DType::float32), blocks, axis);
}

DType output_dtype(const Call& node, DType fallback) {
  const int64_t code = node.integer("output_dtype", 0);
  return code != 0 ? dtype_from(code) : fallback;
}

DType quantized_dtype(const Call& node) {
  return node[2] ? node[2].dtype() : output_dtype(node, DType::uint8);
}

Results quantize_linear(const Call& node) {
  Builder& builder = node.builder();
  const DType dtype = quantized_dtype(node);
  if (node.integer("block_size", 0) <= 0) {
    return quantize(node[0], node[1], zero_point_or_zero(node[2], node[1], dtype),
                    node.integer("axis", 1));
  }
  const Value steps = map(Function::round, cast(node[0], DType::float32) / by_block(node, node[1]));
  return quantize(steps + by_block(node, node[2]), builder.scalar(DType::float32, 1),
                  builder.scalar(dtype, 0));
}

Results dequantize_linear(const Call& node) {
  const int64_t axis = node.integer("axis", 1), block = node.integer("block_size", 0);
  const bool is_fixed = node[0].type().is_static() && node[1].type().is_static() &&
                        (!node[2] || node[2].type().is_static());
  const Value x = block <= 0 ? dequantize_operand(node, 0, axis)
                  : is_fixed ? dequantize_blocks(node[0], node[1], node[2], axis, block)
                             : (cast(node[0], DType::float32) - by_block(node, node[2])) *
                                   by_block(node, node[1]);
  return cast(x, output_dtype(node, node[1].dtype()));
}

// A scale for the whole tensor needs no rank.
Needs needs_of(const Call& node) {
  return node[1].has_rank() && is_single(node[1]) ? nothing : ranks;
}

Results lower_quantize_linear(const Call& node) {
  return node.when(needs_of(node), quantize_linear, {quantized_dtype(node)});
}

Results lower_dequantize_linear(const Call& node) {
  return node.with({unwrapped(node[0]), expect_tensor(node[1]), unwrapped(node[2])})
      .when(needs_of(node), dequantize_linear, {output_dtype(node, node[1].dtype())});
}

Results lower_dynamic_quantize_linear(const Call& node) { return quantize_dynamically(node[0]); }

Results lower_qlinear_conv(const Call& node) {
  const Value bias = node[8] ? dequantize_bias(node[8], node[1], node[4]) : Value();
  const Call conv = node.with({dequantize_operand(node, 0), dequantize_operand(node, 3, 0), bias});
  return quantize(lower_as("Conv", conv)[0], node[6], node[7]);
}

Results lower_qlinear_matmul(const Call& node) {
  return quantize(matmul(dequantize_operand(node, 0, -2), dequantize_operand(node, 3, -1)), node[6],
                  node[7], -2);
}

Results lower_conv_integer(const Call& node) {
  return lower_as("Conv", node.with({minus_zero_point(node[0], node[2], 1),
                                     minus_zero_point(node[1], node[3], 0)}));
}

Results lower_matmul_integer(const Call& node) {
  return integer_matmul(node[0], node[1], node[2], node[3]);
}

}  // namespace

Value dequantize(Value q, Value scale, Value zero_point, int64_t axis) {
  return apply(op::Dequantize{},
               {q, spread_along(cast(scale, DType::float32), q, axis),
                spread_along(zero_point_or_zero(zero_point, scale, q.dtype()), q, axis)});
}

Value quantize(Value x, Value scale, Value zero_point, int64_t axis) {
  return apply(op::Quantize{},
               {cast(x, DType::float32), spread_along(cast(scale, DType::float32), x, axis),
                spread_along(zero_point_or_zero(zero_point, scale, DType::uint8), x, axis)});
}

Value dequantize_operand(const Call& node, size_t first, int64_t axis) {
  return dequantize(node[first], node[first + 1], node[first + 2], axis);
}

Value dequantize_bias(Value bias, Value scale, Value other_scale) {
  return dequantize(bias, scale * other_scale, {}, -1);
}

Values quantize_dynamically(Value x) {
  // Reducing x in its own shape leaves its layout open.
  const auto extreme = [&](Reduction reduction) {
    return reshape(reduce_all(reduction, x, true), Ints{});
  };
  const Value low = minimum(extreme(Reduction::min), 0);
  const Value high = maximum(extreme(Reduction::max), 0);
  const Value scale = select(equal(low, high), 1, (high - low) / 255);
  const Value zero_point = quantize(-low, scale, {});
  return {quantize(x, scale, zero_point), scale, zero_point};
}

Value integer_matmul(Value a, Value b, Value a_zero, Value b_zero) {
  return matmul(minus_zero_point(a, a_zero, -2), minus_zero_point(b, b_zero, -1));
}

Operators quantization_operators() {
  // The division is always done in float32, whatever `precision` allows.
  static constexpr Operator table[] = {
      {"ConvInteger", lower_conv_integer},
      {"DequantizeLinear", lower_dequantize_linear, "", opens_wrapped},
      {"DynamicQuantizeLinear", lower_dynamic_quantize_linear},
      {"MatMulInteger", lower_matmul_integer},
      {"QLinearConv", lower_qlinear_conv},
      {"QLinearMatMul", lower_qlinear_matmul},
      {"QuantizeLinear", lower_quantize_linear, "output_dtype precision saturate"},
  };
  return table;
}

}  // namespace forerun::import::onnx
