// Lowers the ops that work on each element to formulas.
#include "backends/gpu/ops/elementwise.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "backends/gpu/lowering.h"
#include "graph/ops/elementwise.h"

namespace forerun::gpu {
namespace {

using F = Function;

// Functions that read the same on floats and on integers. Empty for the others.
std::string_view common_text(F::Kind kind) {
  switch (kind) {
    case F::negate: return "-$a";
    case F::abs: return "abs($a)";
    case F::add: return "$a + $b";
    case F::subtract: return "$a - $b";
    case F::multiply: return "$a * $b";
    case F::minimum: return "least($a, $b)";
    case F::maximum: return "greatest($a, $b)";
    case F::equal: return "int($a == $b)";
    case F::not_equal: return "int($a != $b)";
    case F::less: return "int($a < $b)";
    case F::less_equal: return "int($a <= $b)";
    case F::select: return "$a != 0 ? $b : $c";
    default: return {};
  }
}

std::string float_function_text(F::Kind kind) {
  switch (kind) {
    case F::identity: return "$a";
    case F::sign: return "is_nan($a) ? $a : float(int($a > 0.0f) - int($a < 0.0f))";
    case F::clamp: return "bounded($a, $alpha, $beta)";
    case F::floor: return "floor($a)";
    case F::ceil: return "ceil($a)";
    case F::round: return "roundEven($a)";
    case F::rsqrt: return "inversesqrt($a)";
    case F::sigmoid: return "sigmoid($a)";
    case F::softplus: return "max($a, 0.0f) + c_log1p(c_exp(-abs($a)))";
    case F::softsign: return "$a / (1.0f + abs($a))";
    case F::swish: return "$a * sigmoid($a)";
    case F::gelu: return "0.5f * $a * (1.0f + c_erf($a * 0.70710678f))";
    case F::gelu_tanh: return "$a * sigmoid(1.5957691f * ($a + 0.044715f * $a * $a * $a))";
    case F::leaky_relu: return "$a < 0.0f ? $alpha * $a : $a";
    case F::elu: return "$a < 0.0f ? $alpha * c_expm1($a) : $a";
    case F::hard_sigmoid: return "bounded($alpha * $a + $beta, 0.0f, 1.0f)";
    case F::hard_swish: return "$a * bounded($a * 0.16666667f + 0.5f, 0.0f, 1.0f)";
    case F::divide: return "true_divide($a, $b)";
    case F::floor_divide: return "floor(true_divide($a, $b))";
    case F::remainder: return "c_fmod($a, $b)";
    case F::modulo: return "modulo($a, $b)";
    case F::power: return "$b == 2.0f ? $a * $a : c_pow($a, $b)";
    case F::prelu: return "$a < 0.0f ? $a * $b : $a";
    case F::atan2: return "c_atan2($a, $b)";
    default: return fmt::format("c_{}($a)", to_string(kind));
  }
}

std::string_view integer_function_text(F::Kind kind) {
  switch (kind) {
    case F::sign: return "int($a > 0) - int($a < 0)";
    case F::clamp: return "min(max($a, to_int($alpha)), to_int($beta))";
    case F::divide: return "quotient($a, $b)";
    case F::floor_divide: return "quotient($a, $b) - int(rounds_up($a, $b))";
    case F::remainder: return "leftover($a, $b)";
    case F::modulo: return "leftover($a, $b) + (rounds_up($a, $b) ? $b : 0)";
    case F::power: return "integer_power($a, $b)";
    case F::prelu: return "$a < 0 ? $a * $b : $a";
    case F::bit_and: return "$a & $b";
    case F::bit_or: return "$a | $b";
    case F::bit_xor: return "$a ^ $b";
    case F::shift_left: return "within($b, 32) ? $a << $b : 0";
    case F::shift_right: return "$a >> (within($b, 32) ? $b : 31)";
    default: return "$a";  // Whole numbers are rounded already.
  }
}

int work_of(const Function& function) {
  const bool is_slow = (function.kind >= F::sqrt && function.kind <= F::elu) ||
                       (function.kind >= F::divide && function.kind <= F::power);
  return is_slow ? 6 : 1;
}

std::pair<double, double> range_of(DType dtype) {
  const double size = std::ldexp(1, 8 * static_cast<int>(size_of(dtype)));
  return is_unsigned(dtype) ? std::pair(0.0, size - 1) : std::pair(-size / 2, size / 2 - 1);
}

Expressions broadcast_inputs(const Lowering& node) {
  Expressions operands;
  for (size_t index = 0; index < node.input_count(); ++index) {
    operands.push_back(node.broadcast_input(index));
  }
  return operands;
}

// Of int64 the GPU has 32 bits, so it takes only what cannot leave them.
bool supports(const op::Map& op, const BoundNode& node) {
  const F::Kind kind = op.function.kind;
  return node.output_dtype() != DType::int64 || kind == F::identity || kind == F::minimum ||
         kind == F::maximum || kind == F::select;
}

ExpressionRef lower(const op::Map& op, const Lowering& node) {
  return apply_function(node.planner, op.function, broadcast_inputs(node));
}

ExpressionRef lower(const op::MapChain& op, const Lowering& node) {
  const auto variable = [](size_t index) { return fmt::format("a{}", index); };
  std::string body;
  size_t next = node.input_count();
  int work = 0;
  for (const auto& [function, operands] : op.formula) {
    const std::string value =
        function_text(function, DType::float32,
                      {variable(operands[0]), variable(operands[1]), variable(operands[2])});
    body += fmt::format("float {} = {}; ", variable(next++), value);
    work += work_of(function);
  }
  body += fmt::format("return {};", variable(next - 1));
  return node.planner.formula(DType::float32, broadcast_inputs(node), body, work);
}

bool supports(const op::Cast& op, const BoundNode& node) {
  return op.to != DType::int64 || !is_float(node.input_dtype(0));
}

ExpressionRef lower(const op::Cast& op, const Lowering& node) {
  const bool from_float = is_float(node.input_dtype(0));
  std::string value = "float(a0)";
  if (op.to == DType::boolean) value = from_float ? "int(a0 != 0.0f)" : "int(a0 != 0)";
  if (is_integer(op.to)) value = wrapped_text(op.to, from_float ? "to_int(a0)" : "a0");
  return node.planner.formula(op.to, {node.input(0)}, "return " + value + ";");
}

// A float holds each value of these types exactly.
bool supports(const op::Quantize& /*op*/, const BoundNode& node) {
  return size_of(node.output_dtype()) <= 2;
}

ExpressionRef lower(const op::Quantize& op, const Lowering& node) {
  const auto [lowest, highest] = range_of(node.output_dtype());
  const std::string body =
      fmt::format("return int(min(max({}(true_divide(a0, a1)) + float(a2), {:.1f}f), {:.1f}f));",
                  op.ties_away ? "round_away" : "roundEven", lowest, highest);
  return node.planner.formula(node.output_dtype(), broadcast_inputs(node), body, 6);
}

ExpressionRef lower(const op::Dequantize& /*op*/, const Lowering& node) {
  return node.planner.formula(DType::float32, broadcast_inputs(node),
                              "return float(a0 - a2) * a1;");
}

}  // namespace

std::string function_text(const Function& function, DType dtype,
                          const std::array<std::string, 3>& operands) {
  std::string text(common_text(function.kind));
  if (text.empty()) {
    text = is_float(dtype) ? float_function_text(function.kind)
                           : std::string(integer_function_text(function.kind));
  }
  if (is_integer(dtype) && !function.compares()) text = wrapped_text(dtype, text);
  if (dtype == DType::boolean) text = "int((" + text + ") != 0)";
  return substitute(text, {{"a", operands[0]},
                           {"b", operands[1]},
                           {"c", operands[2]},
                           {"alpha", float_text(function.alpha)},
                           {"beta", float_text(function.beta)}});
}

ExpressionRef apply_function(Planner& planner, const Function& function, Expressions operands) {
  if (function.kind == F::identity) return operands[0];
  const DType dtype = operands.back()->dtype;
  return planner.formula(function.compares() ? DType::boolean : dtype, std::move(operands),
                         "return " + function_text(function, dtype, {"a0", "a1", "a2"}) + ";",
                         work_of(function));
}

LoweringTable elementwise_lowerings() {
  static constexpr LoweringRow rows[] = {row<op::Cast, lower, supports>, row<op::Dequantize, lower>,
                                         row<op::Map, lower, supports>, row<op::MapChain, lower>,
                                         row<op::Quantize, lower, supports>};
  return rows;
}

}  // namespace forerun::gpu
