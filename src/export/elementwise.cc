// Functions of each element, casts and random numbers.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "export/lowering.h"
#include "graph/ops/random.h"

namespace forerun::exporter {
namespace {

using F = Function;

// Those that ONNX has as they are.
constexpr std::pair<F::Kind, const char*> plain[] = {
    {F::abs, "Abs"},
    {F::acos, "Acos"},
    {F::acosh, "Acosh"},
    {F::add, "Add"},
    {F::asin, "Asin"},
    {F::asinh, "Asinh"},
    {F::atan, "Atan"},
    {F::atanh, "Atanh"},
    {F::ceil, "Ceil"},
    {F::cos, "Cos"},
    {F::cosh, "Cosh"},
    {F::divide, "Div"},
    {F::equal, "Equal"},
    {F::erf, "Erf"},
    {F::exp, "Exp"},
    {F::floor, "Floor"},
    {F::hard_swish, "HardSwish"},
    {F::less, "Less"},
    {F::less_equal, "LessOrEqual"},
    {F::log, "Log"},
    {F::maximum, "Max"},
    {F::minimum, "Min"},
    {F::multiply, "Mul"},
    {F::negate, "Neg"},
    {F::power, "Pow"},
    {F::round, "Round"},
    {F::select, "Where"},
    {F::sigmoid, "Sigmoid"},
    {F::sign, "Sign"},
    {F::sin, "Sin"},
    {F::sinh, "Sinh"},
    {F::softplus, "Softplus"},
    {F::softsign, "Softsign"},
    {F::sqrt, "Sqrt"},
    {F::subtract, "Sub"},
    {F::tan, "Tan"},
    {F::tanh, "Tanh"},
};

Value angle_of(Value y, Value x) {
  const Value slope = map(F::atan, y / x);
  // 1 / x tells -0 from 0.
  const auto is_negative = [](Value value) { return less(value, 0) | less(1 / value, 0); };
  const Value base = select(equal(y, 0), y, slope);
  const Value half_turn = select(is_negative(y), full_like(y, -std::numbers::pi), std::numbers::pi);
  return select(is_negative(x), base + half_turn, base);
}

Value modulo_of_floats(Value a, Value b) {
  const Value rest = map(F::remainder, a, b);
  return select(not_equal(rest, 0) & not_equal(less(rest, 0), less(b, 0)), rest + b, rest);
}

// The functions that ONNX lacks, from others.
Value composed(const Function& function, Value a, Value b) {
  const bool is_real = is_float(a.dtype());
  switch (function.kind) {
    case F::identity: return a;
    case F::floor:
    case F::ceil:
    case F::round: return is_real ? Value() : a;
    case F::negate: return is_unsigned(a.dtype()) ? 0 - a : Value();
    case F::rsqrt: return onnx("Reciprocal", {map(F::sqrt, a)});
    // These two keep their precision near 0.
    case F::expm1: return map(F::tanh, a * 0.5) * (map(F::exp, a) + 1);
    case F::log1p:
      return select(less(map(F::abs, a), 0.5), map(F::atanh, a / (a + 2)) * 2, map(F::log, a + 1));
    case F::swish: return a * sigmoid(a);
    case F::floor_divide: return is_real ? map(F::floor, a / b) : (a - map(F::modulo, a, b)) / b;
    case F::modulo: return is_real ? modulo_of_floats(a, b) : Value();
    case F::atan2: return angle_of(a, b);
    case F::shift_left: return a * power(2, b);
    case F::shift_right: return map(F::floor_divide, a, power(2, b));
    case F::not_equal: return onnx("Not", {equal(a, b)});
    default: return {};
  }
}

Values lower_bits(const Use& use, F::Kind kind) {
  const char* name = kind == F::bit_and ? "And" : kind == F::bit_or ? "Or" : "Xor";
  return use.as(fmt::format("{}{}", use[0].dtype() == DType::boolean ? "" : "Bitwise", name),
                use.in);
}

Values lower_map(const Use& use, const Function& function) {
  const F::Kind kind = function.kind;
  if (kind == F::bit_and || kind == F::bit_or || kind == F::bit_xor) return lower_bits(use, kind);
  const DType dtype = use.in.back().dtype();
  if (is_narrow(dtype) && kind != F::identity)
    return in_wide_integers(use, kind == F::select ? 1 : 0);
  if (const Value result = composed(function, use[0], use[1])) return {result};
  const double alpha = function.alpha, beta = function.beta;
  switch (kind) {
    case F::clamp:
      if (function == F::relu() && is_float(dtype)) return use.as("Relu", use.in);
      return use.as(
          "Clip", {use[0], use.builder().scalar(dtype, alpha), use.builder().scalar(dtype, beta)});
    case F::gelu: return use.as("Gelu", use.in, {}, 20);
    case F::gelu_tanh: return use.as("Gelu", use.in, {{"approximate", "tanh"}}, 20);
    case F::leaky_relu: return use.as("LeakyRelu", use.in, {{"alpha", alpha}});
    case F::elu: return use.as("Elu", use.in, {{"alpha", alpha}});
    case F::hard_sigmoid: return use.as("HardSigmoid", use.in, {{"alpha", alpha}, {"beta", beta}});
    case F::remainder: return use.as("Mod", use.in, {{"fmod", 1}});
    case F::modulo: return use.as("Mod", use.in);
    case F::prelu:
      // ONNX's slope may not widen the result.
      if (use[0].has_rank() && use[0].type() == use.results[0] && is_float(dtype))
        return use.as("PRelu", use.in);
      return {select(less(use[0], 0), use[0] * use[1], use[0])};
    default: break;
  }
  const auto* found = std::ranges::find(plain, kind, &std::pair<F::Kind, const char*>::first);
  return found != std::end(plain) ? use.as(found->second, use.in) : Values();
}

Values lower_random(const Use& use, const op::Random& random) {
  Attributes attributes;
  // The seed is a float, and nodes with equal seeds would draw equal numbers.
  constexpr uint64_t exact_floats = 1 << 24;
  if (random.seed) {
    attributes.push_back(
        {"seed", static_cast<double>((*random.seed + use.builder().mark()) % exact_floats)});
  }
  const Value model = onnx("Expand", {use.builder().scalar(random.dtype, 0), int64_vector(use[0])});
  const bool is_normal = random.distribution == op::Random::normal;
  return use.as(is_normal ? "RandomNormalLike" : "RandomUniformLike", {model}, attributes);
}

}  // namespace

Values in_wide_integers(const Use& use, size_t first) {
  Values operands = use.in;
  for (Value& operand : std::span(operands).subspan(first)) {
    if (operand && is_narrow(operand.dtype())) operand = cast(operand, DType::int32);
  }
  Values results = use.builder().add(use.op, operands);
  for (size_t index = 0; index < results.size(); ++index) {
    results[index] = cast(results[index], use.results[index].dtype);
  }
  return results;
}

Values lower_elementwise(const Use& use) {
  if (const auto* map = use.op.as<op::Map>()) return lower_map(use, map->function);
  if (const auto* cast = use.op.as<op::Cast>())
    return use.as("Cast", use.in, {{"to", type_code(cast->to)}});
  if (const auto* random = use.op.as<op::Random>()) return lower_random(use, *random);
  return {};
}

}  // namespace forerun::exporter
