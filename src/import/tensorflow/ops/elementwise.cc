// Operators that work on each element.
#include <cmath>
#include <numbers>

#include "graph/control_flow.h"
#include "import/tensorflow/call.h"

namespace forerun::import::tensorflow {
namespace {

template <Function::Kind kind>
Value unary(const Call& in) {
  return map(kind, in[0]);
}

template <Function::Kind kind>
Value binary(const Call& in) {
  return map(kind, in[0], in[1]);
}

Value square(Value x) { return x * x; }
Value reciprocal(const Call& in) { return 1 / in[0]; }

Value selu(const Call& in) {
  return map({Function::elu, 1.6732632423543772F}, in[0]) * 1.0507009873554805;
}

// Stirling's series for x + 8, and the reflection formula for x below a half.
Value log_gamma(const Call& in) {
  const auto log = [](Value x) { return map(Function::log, x); };
  const Value given = cast(in[0], DType::float64);
  const Value x = select(less(given, 0.5), 1 - given, given);
  Value steps = log(x);
  for (int step = 1; step < 8; ++step) steps = steps + log(x + step);
  const Value z = x + 8, w = 1 / (z * z);
  const Value series =
      (1.0 / 12 - w * (1.0 / 360 - w * (1.0 / 1260 - w * (1.0 / 1680 - w / 1188)))) / z;
  const Value direct = (z - 0.5) * log(z) - z + std::log(2 * std::numbers::pi) / 2 + series - steps;
  const Value wave = map(Function::sin, (given - map(Function::round, given)) * std::numbers::pi);
  const Value reflected = std::log(std::numbers::pi) - log(map(Function::abs, wave)) - direct;
  const Value finite = select(less(given, 0.5), reflected, direct);
  return cast(select(equal(x, INFINITY), INFINITY, finite), in[0].dtype());
}

Value truncate_divide(const Call& in) {
  const Value quotient = in[0] / in[1];
  if (!is_float(quotient.dtype())) return quotient;
  return select(less(quotient, 0), map(Function::ceil, quotient), map(Function::floor, quotient));
}

Value zero_with(Value guard, Value result) { return select(equal(guard, 0), 0, result); }

// TensorFlow clamps a shift to the width of the type.
template <Function::Kind kind>
Value shift(const Call& in) {
  const auto widest = static_cast<double>(8 * size_of(in[0].dtype()) - 1);
  return map(kind, in[0], minimum(maximum(in[1], 0), widest));
}

// A vector of conditions chooses whole rows.
Value select_rows(const Call& in) {
  if (in[0].has_rank() && in[0].rank() != 1) return select(in[0], in[1], in[2]);
  return defer({in[1], in[2], in[0]}, {}, [](const Values& known) {
    Value condition = known[2];
    while (condition.rank() < known[0].rank()) condition = unsqueeze(condition, {-1});
    return select(condition, known[0], known[1]);
  });
}

Value add_all(const Call& in) {
  Value sum = in[0];
  for (size_t index = 1; index < in.size(); ++index) sum = sum + in[index];
  return sum;
}

Value add_bias(const Call& in) {
  if (in.one_of("data_format", {"NHWC", "NCHW"}) == "NHWC") return in[0] + in[1];
  return defer({in[0], in[1]}, {}, [](const Values& known) {
    return to_channels_first(to_channels_last(known[0]) + known[1]);
  });
}

Value clip(const Call& in) {
  const std::optional<double> low = in[1].number();
  const std::optional<double> high = in[2].number();
  if (in[0].dtype() == DType::float32 && low && high && *low <= *high) {
    return clamp(in[0], static_cast<float>(*low), static_cast<float>(*high));
  }
  return maximum(minimum(in[0], in[2]), in[1]);
}

Value convert(const Call& in) {
  const DType from = in[0].dtype(), to = in.dtype("DstT");
  if (in.flag("Truncate") && is_float(from) && is_float(to) && size_of(to) < size_of(from)) {
    unsupported("it truncates {} to {}; only rounding is supported", from, to);
  }
  return cast(in[0], to);
}

}  // namespace

Operators elementwise_operators() {
  static constexpr Operator operators[] = {
      {"Abs", unary<Function::abs>},
      {"Acos", unary<Function::acos>},
      {"Acosh", unary<Function::acosh>},
      {"Asin", unary<Function::asin>},
      {"Asinh", unary<Function::asinh>},
      {"Atan", unary<Function::atan>},
      {"Atanh", unary<Function::atanh>},
      {"Cast", convert},
      {"Ceil", unary<Function::ceil>},
      {"Cos", unary<Function::cos>},
      {"Cosh", unary<Function::cosh>},
      {"Elu",
       [](const Call& in) {
         return map({Function::elu, 1}, in[0]);
       }},
      {"Erf", unary<Function::erf>},
      {"Erfc", [](const Call& in) { return 1 - map(Function::erf, in[0]); }},
      {"Exp", unary<Function::exp>},
      {"Expm1", unary<Function::expm1>},
      {"Floor", unary<Function::floor>},
      {"Inv", reciprocal},
      {"Invert", [](const Call& in) { return -in[0] - 1; }},
      {"IsFinite", [](const Call& in) { return less(map(Function::abs, in[0]), INFINITY); }},
      {"IsInf", [](const Call& in) { return equal(map(Function::abs, in[0]), INFINITY); }},
      {"IsNan", [](const Call& in) { return not_equal(in[0], in[0]); }},
      {"LeakyRelu",
       [](const Call& in) {
         return map({Function::leaky_relu, in.real("alpha", 0.2F)}, in[0]);
       }},
      {"Lgamma", log_gamma},
      {"Log", unary<Function::log>},
      {"Log1p", unary<Function::log1p>},
      {"LogicalNot", [](const Call& in) { return logical_not(in[0]); }},
      {"Neg", unary<Function::negate>},
      {"Reciprocal", reciprocal},
      {"Relu", [](const Call& in) { return relu(in[0]); }},
      {"Relu6", [](const Call& in) { return clamp(in[0], 0, 6); }},
      {"Rint", unary<Function::round>},
      {"Round", unary<Function::round>},
      {"Rsqrt", unary<Function::rsqrt>},
      {"Selu", selu},
      {"Sigmoid", unary<Function::sigmoid>},
      {"Sign", unary<Function::sign>},
      {"Sin", unary<Function::sin>},
      {"Sinh", unary<Function::sinh>},
      {"Softplus", unary<Function::softplus>},
      {"Softsign", unary<Function::softsign>},
      {"Sqrt", unary<Function::sqrt>},
      {"Square", [](const Call& in) { return square(in[0]); }},
      {"Tan", unary<Function::tan>},
      {"Tanh", unary<Function::tanh>},

      {"AccumulateNV2", add_all, "shape"},
      {"Add", binary<Function::add>},
      {"AddN", add_all},
      {"AddV2", binary<Function::add>},
      {"Atan2", binary<Function::atan2>},
      {"BiasAdd", add_bias},
      {"BiasAddV1", add_bias},
      {"BitwiseAnd", binary<Function::bit_and>},
      {"BitwiseOr", binary<Function::bit_or>},
      {"BitwiseXor", binary<Function::bit_xor>},
      {"ClipByValue", clip},
      {"Div", binary<Function::divide>},
      {"DivNoNan", [](const Call& in) { return zero_with(in[1], in[0] / in[1]); }},
      {"FloorDiv", binary<Function::floor_divide>},
      {"FloorMod", binary<Function::modulo>},
      {"LeftShift", shift<Function::shift_left>},
      {"Maximum", binary<Function::maximum>},
      {"Minimum", binary<Function::minimum>},
      {"Mod", binary<Function::remainder>},
      {"Mul", binary<Function::multiply>},
      {"MulNoNan", [](const Call& in) { return zero_with(in[1], in[0] * in[1]); }},
      {"Pow", binary<Function::power>},
      {"Prelu", binary<Function::prelu>},
      {"RealDiv", binary<Function::divide>},
      {"RightShift", shift<Function::shift_right>},
      {"SquaredDifference", [](const Call& in) { return square(in[0] - in[1]); }},
      {"Sub", binary<Function::subtract>},
      {"TruncateDiv", truncate_divide},
      {"TruncateMod", binary<Function::remainder>},
      {"Xdivy", [](const Call& in) { return zero_with(in[0], in[0] / in[1]); }},
      {"Xlog1py",
       [](const Call& in) { return zero_with(in[0], in[0] * map(Function::log1p, in[1])); }},
      {"Xlogy", [](const Call& in) { return zero_with(in[0], in[0] * map(Function::log, in[1])); }},

      {"ApproximateEqual",
       [](const Call& in) {
         return less(map(Function::abs, in[0] - in[1]), in.real("tolerance", 1e-5F));
       }},
      {"Equal", binary<Function::equal>, "incompatible_shape_error"},
      {"Greater", [](const Call& in) { return greater(in[0], in[1]); }},
      {"GreaterEqual", [](const Call& in) { return greater_equal(in[0], in[1]); }},
      {"Less", binary<Function::less>},
      {"LessEqual", binary<Function::less_equal>},
      {"LogicalAnd", binary<Function::bit_and>},
      {"LogicalOr", binary<Function::bit_or>},
      {"NotEqual", binary<Function::not_equal>, "incompatible_shape_error"},
      {"Select", select_rows},
      {"SelectV2", [](const Call& in) { return select(in[0], in[1], in[2]); }},
  };
  return operators;
}

}  // namespace forerun::import::tensorflow
