// Arithmetic, comparisons, activations and conversions.
#include <cmath>

#include "import/openvino/operators.h"
#include "import/openvino/ops/quantization.h"

namespace forerun::import::openvino {
namespace {

template <Function::Kind Kind>
Value unary(const Call& call) {
  return map(Kind, call[0]);
}

// The left operand, once the rule of broadcasting is known to be NumPy's.
Value left(const Call& call) {
  call.choice("auto_broadcast", {"numpy", "none", "explicit"});
  return call[0];
}

template <Function::Kind Kind>
Value binary(const Call& call) {
  return map(Kind, left(call), call[1]);
}

template <Function::Kind Kind>
Value swapped(const Call& call) {
  return map(Kind, call[1], left(call));
}

Value multiply(const Call& call) {
  const Value dequantized = as_dequantize(call);
  return dequantized ? dequantized : left(call) * call[1];
}

Value divide(const Call& call) {
  const bool floors = is_integer(call[0].dtype()) && call.flag("m_pythondiv", true);
  return map(floors ? Function::floor_divide : Function::divide, left(call), call[1]);
}

Value squared_difference(const Call& call) {
  const Value difference = left(call) - call[1];
  return difference * difference;
}

Value bitwise_not(const Call& call) {
  const Value x = call[0];
  return x.dtype() == DType::boolean ? logical_not(x) : -x - 1;
}

Value rectify(const Call& call) {
  const float slope = call.real("negative_slope", 0);
  return slope == 0 ? relu(call[0]) : map({Function::leaky_relu, slope}, call[0]);
}

// The bounds of integers are rounded inwards.
Value bound(const Call& call) {
  const float low = call.real("min"), high = call.real("max");
  if (is_integer(call[0].dtype()) && size_of(call[0].dtype()) >= 4) {
    // A float cannot hold every bound of these.
    return minimum(maximum(call[0], std::ceil(call.number("min"))), std::floor(call.number("max")));
  }
  return is_float(call[0].dtype()) ? clamp(call[0], low, high)
                                   : clamp(call[0], std::ceil(low), std::floor(high));
}

// A vector of slopes lies along the channels if it is as long as they are.
Value parametric_relu(const Call& call) {
  const Value x = call[0];
  Value slope = call.optional(1) ? call[1] : call.weights();
  if (const std::optional<double> shared = slope.number()) {
    return map({Function::leaky_relu, static_cast<float>(*shared)}, x);
  }
  if (slope.rank() == 1 && x.rank() >= 2 &&
      (x.extent(1) == slope.extent(0) || x.extent(1) == Shape::free)) {
    slope = per_channel(slope, x);
  }
  return map(Function::prelu, x, slope);
}

Value gelu(const Call& call) {
  const bool exact = call.choice("approximation_mode", {"erf", "tanh"}) == 0;
  return map(exact ? Function::gelu : Function::gelu_tanh, call[0]);
}

// A coefficient that is an operand in current files and an attribute in legacy ones.
float coefficient(const Call& call, size_t index, const char* name, float usual) {
  return call.optional(index) ? static_cast<float>(to_number(call[index].tensor()))
                              : call.real(name, usual);
}

Value selu(const Call& call) {
  return map({Function::elu, coefficient(call, 1, "alpha", 1.67326F)}, call[0]) *
         coefficient(call, 2, "gamma", 1.0507F);
}

Value hard_sigmoid(const Call& call) {
  return map({Function::hard_sigmoid, coefficient(call, 1, "alpha", 0.2F),
              coefficient(call, 2, "beta", 0.5F)},
             call[0]);
}

Value swish(const Call& call) {
  const Value x = call[0], beta = call.optional(1);
  return !beta || beta.number() == 1.0 ? map(Function::swish, x) : x * sigmoid(x * beta);
}

Value round_to_whole(const Call& call) {
  const Value x = call[0];
  const Value even = map(Function::round, x);
  if (call.choice("mode", {"half_to_even", "half_away_from_zero"}) == 0 || !is_float(x.dtype())) {
    return even;
  }
  return select(equal(map(Function::abs, x - even), 0.5), x + map(Function::sign, x) * 0.5, even);
}

Value is_infinite(const Call& call) {
  const Value x = call[0];
  const auto is = [&](const char* wanted, float value) {
    return equal(x, call.flag(wanted, true) ? value : std::numeric_limits<float>::quiet_NaN());
  };
  return is("detect_negative", -INFINITY) | is("detect_positive", INFINITY);
}

Value convert(const Call& call) {
  const std::string_view name = call.either("destination_type", "precision");
  if (!call.has(name)) invalid("it names no type to convert to");
  const DType dtype = call.type(name, DType::float32);
  const Value levels = whole_levels(call[0]);
  return cast(levels && levels.dtype() == dtype ? levels : call[0], dtype);
}

}  // namespace

Operators elementwise_operators() {
  static constexpr Operator table[] = {
      {"Abs", unary<Function::abs>},
      {"Acos", unary<Function::acos>},
      {"Acosh", unary<Function::acosh>},
      {"Add", binary<Function::add>},
      {"Asin", unary<Function::asin>},
      {"Asinh", unary<Function::asinh>},
      {"Atan", unary<Function::atan>},
      {"Atanh", unary<Function::atanh>},
      {"BitwiseAnd", binary<Function::bit_and>},
      {"BitwiseLeftShift", binary<Function::shift_left>},
      {"BitwiseNot", bitwise_not},
      {"BitwiseOr", binary<Function::bit_or>},
      {"BitwiseRightShift", binary<Function::shift_right>},
      {"BitwiseXor", binary<Function::bit_xor>},
      {"Ceiling", unary<Function::ceil>},
      {"Clamp", bound},
      {"Convert", convert},
      {"ConvertLike", [](const Call& call) { return cast(call[0], call[1].dtype()); }},
      {"Cos", unary<Function::cos>},
      {"Cosh", unary<Function::cosh>},
      {"Divide", divide, "m_pythondiv"},
      {"Elu",
       [](const Call& call) {
         return map({Function::elu, call.real("alpha", 1)}, call[0]);
       }},
      {"Equal", binary<Function::equal>},
      {"Erf", unary<Function::erf>},
      {"Exp", unary<Function::exp>},
      {"Floor", unary<Function::floor>},
      {"FloorMod", binary<Function::modulo>},
      {"Gelu", gelu},
      {"Greater", swapped<Function::less>},
      {"GreaterEqual", swapped<Function::less_equal>},
      {"HardSigmoid", hard_sigmoid, "alpha beta"},
      {"HSigmoid",
       [](const Call& call) {
         return map({Function::hard_sigmoid, 1.0F / 6, 0.5F}, call[0]);
       }},
      {"HSwish", unary<Function::hard_swish>},
      {"Identity", unary<Function::identity>},
      {"IsFinite", [](const Call& call) { return less(map(Function::abs, call[0]), INFINITY); }},
      {"IsInf", is_infinite},
      {"IsNaN", [](const Call& call) { return not_equal(call[0], call[0]); }},
      {"Less", binary<Function::less>},
      {"LessEqual", binary<Function::less_equal>},
      {"Log", unary<Function::log>},
      {"LogicalAnd", binary<Function::bit_and>},
      {"LogicalNot", [](const Call& call) { return logical_not(call[0]); }},
      {"LogicalOr", binary<Function::bit_or>},
      {"LogicalXor", binary<Function::bit_xor>},
      {"Maximum", binary<Function::maximum>},
      {"Minimum", binary<Function::minimum>},
      {"Mish",
       [](const Call& call) {
         return call[0] * map(Function::tanh, map(Function::softplus, call[0]));
       }},
      {"Mod", binary<Function::remainder>},
      {"Multiply", multiply, "auto_broadcast"},
      {"Negative", unary<Function::negate>},
      {"NotEqual", binary<Function::not_equal>},
      {"Power", binary<Function::power>},
      {"PReLU", parametric_relu, "channel_shared filler* min max mean std sparse variance_norm"},
      {"ReLU", rectify, "alpha"},
      {"Round", round_to_whole},
      {"Select",
       [](const Call& call) { return select(cast(left(call), DType::boolean), call[1], call[2]); }},
      {"Selu", selu, "alpha gamma"},
      {"Sigmoid", unary<Function::sigmoid>},
      {"Sign", unary<Function::sign>},
      {"Sin", unary<Function::sin>},
      {"Sinh", unary<Function::sinh>},
      {"SoftPlus", unary<Function::softplus>},
      {"SoftSign", unary<Function::softsign>},
      {"Sqrt", unary<Function::sqrt>},
      {"SquaredDifference", squared_difference},
      {"Subtract", binary<Function::subtract>},
      {"Swish", swish},
      {"Tan", unary<Function::tan>},
      {"Tanh", unary<Function::tanh>},
      {"Xor", binary<Function::bit_xor>},
  };
  return table;
}

}  // namespace forerun::import::openvino
