// Arithmetic, comparisons, activations and casts.
#include <limits>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/ops/bitcast.h"
#include "import/onnx/operators.h"
#include "import/onnx/tensors.h"

namespace forerun::import::onnx {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();

template <Function::Kind kind>
Results unary(const Call& node) {
  return map(kind, node[0]);
}

template <Function::Kind kind>
Results binary(const Call& node) {
  return map(kind, node[0], node[1]);
}

template <Function::Kind kind>
Results swapped(const Call& node) {
  return map(kind, node[1], node[0]);
}

template <Function::Kind kind>
Results variadic(const Call& node) {
  Value result = node[0];
  for (size_t index = 1; index < node.inputs().size(); ++index) {
    result = map(kind, result, node[index]);
  }
  return result;
}

Results lower_mean(const Call& node) {
  return variadic<Function::add>(node)[0] / static_cast<double>(node.inputs().size());
}

Results lower_pow(const Call& node) {
  const DType base = node[0].dtype();
  const DType common = is_integer(base) && is_float(node[1].dtype()) ? DType::float64 : base;
  return cast(power(cast(node[0], common), cast(node[1], common)), base);
}

Results lower_mod(const Call& node) {
  return map(node.flag("fmod") ? Function::remainder : Function::modulo, node[0], node[1]);
}

Results lower_bit_shift(const Call& node) {
  if (!node.has("direction")) invalid("the attribute direction is missing");
  const bool left = node.choice("direction", {"LEFT", "RIGHT"}) == 0;
  return map(left ? Function::shift_left : Function::shift_right, node[0], node[1]);
}

Results lower_bitwise_not(const Call& node) {
  return map(Function::bit_xor, node[0], is_unsigned(node[0].dtype()) ? infinity : -1);
}

Results lower_is_inf(const Call& node) {
  const Value x = node[0];
  const bool negative = node.flag("detect_negative", true);
  const bool positive = node.flag("detect_positive", true);
  if (negative && positive) return equal(map(Function::abs, x), infinity);
  return negative || positive ? equal(x, positive ? infinity : -infinity) : less(x, x);
}

Results lower_clip(const Call& node) {
  Value x = node[0];
  const auto bound = [&](size_t operand, std::string_view name, double open) {
    return node[operand] ? node[operand].number() : node.number(name, open);
  };
  // A bound that is left out is the largest finite number, so it cuts an infinity off.
  const double largest = x.dtype() == DType::float32   ? std::numeric_limits<float>::max()
                         : x.dtype() == DType::float64 ? std::numeric_limits<double>::max()
                         : x.dtype() == DType::float16 ? 65504
                                                       : infinity;
  const std::optional<double> low = bound(1, "min", -largest);
  const std::optional<double> high = bound(2, "max", largest);
  // The bounds of `clamp` are float32.
  if (is_float(x.dtype()) && x.dtype() != DType::float64 && low && high && *low <= *high) {
    return clamp(x, static_cast<float>(*low), static_cast<float>(*high));
  }
  if (low != -infinity) x = node[1] ? maximum(x, reshape(node[1], Ints{})) : maximum(x, *low);
  if (high != infinity) x = node[2] ? minimum(x, reshape(node[2], Ints{})) : minimum(x, *high);
  return x;
}

Results lower_leaky_relu(const Call& node) {
  return map({Function::leaky_relu, node.real("alpha", 0.01F)}, node[0]);
}

Results lower_elu(const Call& node) { return map({Function::elu, node.real("alpha", 1)}, node[0]); }

Results lower_selu(const Call& node) {
  const bool coarse = node.version() < 6;
  return map({Function::elu, node.real("alpha", coarse ? 1.6732F : 1.67326319F)}, node[0]) *
         node.real("gamma", coarse ? 1.0507F : 1.05070102F);
}

Results lower_celu(const Call& node) {
  const float alpha = node.real("alpha", 1);
  return relu(node[0]) + minimum(map(Function::expm1, node[0] / alpha) * alpha, 0);
}

Results lower_hard_sigmoid(const Call& node) {
  return map({Function::hard_sigmoid, node.real("alpha", 0.2F), node.real("beta", 0.5F)}, node[0]);
}

Results lower_thresholded_relu(const Call& node) {
  return select(greater(node[0], node.real("alpha", 1)), node[0], 0);
}

Results lower_shrink(const Call& node) {
  const Value x = cast(node[0], is_float(node[0].dtype()) ? node[0].dtype() : DType::float64);
  const float limit = node.real("lambd", 0.5F);
  const float bias = node.real("bias", 0);
  return cast(select(less(x, -limit), x + bias, select(greater(x, limit), x - bias, 0)),
              node[0].dtype());
}

Results lower_mish(const Call& node) {
  return node[0] * map(Function::tanh, map(Function::softplus, node[0]));
}

Results lower_gelu(const Call& node) {
  const bool exact = node.choice("approximate", {"none", "tanh"}) == 0;
  return map(exact ? Function::gelu : Function::gelu_tanh, node[0]);
}

Results lower_swish(const Call& node) {
  const float alpha = node.real("alpha", 1);
  return alpha == 1 ? map(Function::swish, node[0]) : node[0] * sigmoid(node[0] * alpha);
}

template <Lowering activation>
Results gated(const Call& node) {
  return activation(node)[0] * node[1];
}

Results lower_bit_cast(const Call& node) {
  const DType to = dtype_from(node.integer("to"));
  if (size_of(to) != size_of(node[0].dtype()))
    invalid("{} and {} differ in width", node[0].dtype(), to);
  return apply(op::Bitcast{to}, {node[0]});
}

Results lower_cast(const Call& node) { return cast(node[0], dtype_from(node.integer("to"))); }
Results lower_cast_like(const Call& node) { return cast(node[0], node[1].dtype()); }
Results lower_where(const Call& node) { return select(node[0], node[1], node[2]); }
Results lower_not(const Call& node) { return logical_not(node[0]); }
Results lower_is_nan(const Call& node) { return not_equal(node[0], node[0]); }
Results lower_reciprocal(const Call& node) { return 1 / node[0]; }
Results lower_relu(const Call& node) { return relu(node[0]); }

}  // namespace

Operators elementwise_operators() {
  // `saturate` and `round_mode` concern only 8-bit floats, which are refused.
  static constexpr Operator table[] = {
      {"Abs", unary<Function::abs>},
      {"Acos", unary<Function::acos>},
      {"Acosh", unary<Function::acosh>},
      {"Add", binary<Function::add>},
      {"And", binary<Function::bit_and>},
      {"Asin", unary<Function::asin>},
      {"Asinh", unary<Function::asinh>},
      {"Atan", unary<Function::atan>},
      {"Atanh", unary<Function::atanh>},
      {"BitCast", lower_bit_cast},
      {"BitShift", lower_bit_shift},
      {"BitwiseAnd", binary<Function::bit_and>},
      {"BitwiseNot", lower_bitwise_not},
      {"BitwiseOr", binary<Function::bit_or>},
      {"BitwiseXor", binary<Function::bit_xor>},
      {"Cast", lower_cast, "saturate round_mode"},
      {"CastLike", lower_cast_like, "saturate round_mode"},
      {"Ceil", unary<Function::ceil>},
      {"Celu", lower_celu},
      {"Clip", lower_clip},
      {"Cos", unary<Function::cos>},
      {"Cosh", unary<Function::cosh>},
      {"Div", binary<Function::divide>},
      {"Elu", lower_elu},
      {"Equal", binary<Function::equal>},
      {"Erf", unary<Function::erf>},
      {"Exp", unary<Function::exp>},
      {"Expm1", unary<Function::expm1>},
      {"Floor", unary<Function::floor>},
      {"GeGLU", gated<lower_gelu>},
      {"Gelu", lower_gelu},
      {"Greater", swapped<Function::less>},
      {"GreaterOrEqual", swapped<Function::less_equal>},
      {"HardSigmoid", lower_hard_sigmoid},
      {"HardSwish", unary<Function::hard_swish>},
      {"IsInf", lower_is_inf},
      {"IsNaN", lower_is_nan},
      {"LeakyRelu", lower_leaky_relu},
      {"Less", binary<Function::less>},
      {"LessOrEqual", binary<Function::less_equal>},
      {"Log", unary<Function::log>},
      {"Log1p", unary<Function::log1p>},
      {"Max", variadic<Function::maximum>},
      {"Mean", lower_mean},
      {"Min", variadic<Function::minimum>},
      {"Mish", lower_mish},
      {"Mod", lower_mod},
      {"Mul", binary<Function::multiply>},
      {"Neg", unary<Function::negate>},
      {"Not", lower_not},
      {"Or", binary<Function::bit_or>},
      {"PRelu", binary<Function::prelu>},
      {"Pow", lower_pow},
      {"Reciprocal", lower_reciprocal},
      {"Relu", lower_relu},
      {"Round", unary<Function::round>},
      {"Selu", lower_selu},
      {"Shrink", lower_shrink},
      {"Sigmoid", unary<Function::sigmoid>},
      {"Sign", unary<Function::sign>},
      {"Sin", unary<Function::sin>},
      {"Sinh", unary<Function::sinh>},
      {"Softplus", unary<Function::softplus>},
      {"Softsign", unary<Function::softsign>},
      {"Sqrt", unary<Function::sqrt>},
      {"Sub", binary<Function::subtract>},
      {"Sum", variadic<Function::add>},
      {"SwiGLU", gated<lower_swish>},
      {"Swish", lower_swish},
      {"Tan", unary<Function::tan>},
      {"Tanh", unary<Function::tanh>},
      {"ThresholdedRelu", lower_thresholded_relu},
      {"Where", lower_where},
      {"Xor", binary<Function::bit_xor>},
  };
  return table;
}

}  // namespace forerun::import::onnx
