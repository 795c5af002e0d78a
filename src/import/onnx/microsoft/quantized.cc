// The quantised operators that ONNX Runtime's quantiser writes.
#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/ops/products.h"
#include "import/onnx/operators.h"
#include "import/onnx/ops/quantization.h"

namespace forerun::import::onnx {
namespace {

// Quantises x by the scale at operand `first` and the zero point after it.
Value requantize(Value x, const Call& node, size_t first, DType dtype) {
  return quantize(x, node[first],
                  node[first + 1] ? node[first + 1] : node.builder().scalar(dtype, 0));
}

template <Function::Kind kind>
Results binary(const Call& node) {
  return requantize(map(kind, dequantize_operand(node, 0), dequantize_operand(node, 3)), node, 6,
                    node[0].dtype());
}

// (x, scale, zero point, the result's scale, its zero point), around an operator on floats.
Value around(std::string_view name, const Call& node) {
  const bool channels_last = node.flag("channels_last");
  const Value x = dequantize_operand(node, 0);
  const Value y = lower_as(name, node.with({channels_last ? to_channels_first(x) : x}))[0];
  return requantize(channels_last ? to_channels_last(y) : y, node, 3, node[0].dtype());
}

Results lower_average_pool(const Call& node) { return around("AveragePool", node); }
Results lower_global_average_pool(const Call& node) { return around("GlobalAveragePool", node); }
Results lower_leaky_relu(const Call& node) { return around("LeakyRelu", node); }
Results lower_sigmoid(const Call& node) { return around("Sigmoid", node); }

Results lower_softmax(const Call& node) {
  const Value x = dequantize_operand(node, 0);
  const int64_t axis = node.integer("axis", -1);
  const Value y = node.integer("opset") >= 13 ? softmax(x, axis)
                                              : reshape(softmax(merge_axes(x, axis)), shape_of(x));
  return requantize(y, node, 3, node[0].dtype());
}

Results lower_concat(const Call& node) {
  Values parts;
  for (size_t first = 2; first < node.inputs().size(); first += 3) {
    parts.push_back(dequantize_operand(node, first));
  }
  return quantize(concat(parts, node.integer("axis")), node[0], node[1]);
}

Results lower_where(const Call& node) {
  return quantize(select(node[0], dequantize_operand(node, 1), dequantize_operand(node, 4)),
                  node[7], node[8]);
}

Results lower_gemm(const Call& node) {
  const op::MatMul product{node.flag("transA"), node.flag("transB")};
  Value y = apply(product, {dequantize_operand(node, 0),
                            dequantize_operand(node, 3, product.transpose_b ? 0 : 1)});
  if (node[6]) y = y + dequantize_bias(node[6], node[1], node[4]);
  y = y * node.real("alpha", 1);
  return node[7] ? requantize(y, node, 7, node[0].dtype()) : y;
}

// (a, b, a's scale, b's scale, a's zero point, b's zero point, bias)
Results lower_matmul_integer_to_float(const Call& node) {
  const Value sums = cast(integer_matmul(node[0], node[1], node[4], node[5]), node[2].dtype());
  const Value y = sums * (node[2] * node[3]);
  return node[6] ? y + node[6] : y;
}

Results lower_dynamic_quantize_matmul(const Call& node) {
  const Values a = quantize_dynamically(node[0]);
  return lower_matmul_integer_to_float(
      node.with({a[0], node[1], a[1], node[2], a[2], node[3], node[4]}));
}

// The weights are [directions, inputs, gates * units]. The input is rounded as a whole, and the
// state at each step.
Results lower_dynamic_quantize_lstm(const Call& node) {
  const auto weights = [&](size_t index, size_t scale, bool rounds_factor) {
    const auto spread = [](Value x) { return reshape(x, {0, 1, -1}); };
    const Values operands{node[index], spread(node[scale]), spread(node[scale + 1])};
    return transpose(apply(op::Dequantize{rounds_factor}, operands), {0, 2, 1});
  };
  const Value x = apply(op::Dequantize{}, quantize_dynamically(node[0]));
  return lower_as("LSTM", node.with({x, weights(1, 8, false), weights(2, 10, true), node[3],
                                     node[4], node[5], node[6], node[7]}));
}

}  // namespace

Operators microsoft_quantized_operators() {
  static constexpr Operator table[] = {
      {"DequantizeLinear", [](const Call& node) { return lower_as("DequantizeLinear", node); },
       "axis", opens_wrapped},
      {"DynamicQuantizeLSTM", lower_dynamic_quantize_lstm,
       "activation_alpha activation_beta activations clip direction hidden_size input_forget"},
      {"DynamicQuantizeMatMul", lower_dynamic_quantize_matmul},
      {"MatMulIntegerToFloat", lower_matmul_integer_to_float},
      {"QGemm", lower_gemm, "alpha transA transB"},
      {"QLinearAdd", binary<Function::add>},
      {"QLinearAveragePool", lower_average_pool,
       "auto_pad ceil_mode channels_last count_include_pad kernel_shape pads strides"},
      {"QLinearConcat", lower_concat, "axis"},
      {"QLinearGlobalAveragePool", lower_global_average_pool, "channels_last"},
      {"QLinearLeakyRelu", lower_leaky_relu, "alpha"},
      {"QLinearMul", binary<Function::multiply>},
      {"QLinearSigmoid", lower_sigmoid},
      {"QLinearSoftmax", lower_softmax, "axis opset"},
      {"QLinearWhere", lower_where},
      {"QuantizeLinear", [](const Call& node) { return lower_as("QuantizeLinear", node); }, "axis"},
  };
  return table;
}

}  // namespace forerun::import::onnx
