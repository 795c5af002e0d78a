// TFLite's operators that work on each element.
#include <algorithm>
#include <cmath>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/control_flow.h"
#include "graph/ops/bitcast.h"
#include "import/common/ops/lookup.h"
#include "import/tensorflow/operators.h"
#include "import/tflite/operators.h"
#include "import/tflite/ops/fixed_point.h"
#include "import/tflite/tensors.h"

namespace forerun::import::tflite {
namespace {

template <Function::Kind kind>
Values unary(Operator& op) {
  return {map(kind, op.real(0))};
}

template <Function::Kind kind>
Values binary(Operator& op) {
  return {map(kind, op.real(0), op.real(1))};
}

template <Function::Kind kind>
Values swapped(Operator& op) {
  return {map(kind, op.real(1), op.real(0))};
}

template <Function::Kind kind, class Options>
Values arithmetic(Operator& op) {
  return {activate(op.options<Options>().activation(), binary<kind>(op)[0])};
}

Values clamped(Operator& op, const Function& bounds) {
  const auto fixed = FixedPoint::of(op);
  if (!fixed) return {map(bounds, op.real(0))};
  return {fixed->result(clamp(rescale_twice(fixed->steps(0), fixed->ratio()),
                              bounds.alpha / fixed->result_scale(),
                              bounds.beta / fixed->result_scale()))};
}

template <schema::Activation activation>
Values activated(Operator& op) {
  return clamped(op, function_of(activation));
}

Values absolute(Operator& op) {
  const auto fixed = FixedPoint::of(op);
  if (!fixed) return unary<Function::abs>(op);
  return {fixed->result(rescale_twice(map(Function::abs, fixed->steps(0)), fixed->ratio()))};
}

Values dequantize(Operator& op) { return {op.subgraph().real(op.input(0))}; }

Values quantize(Operator& op) {
  const auto fixed = FixedPoint::of(op);
  if (!fixed) return {op.nearest_even(op.subgraph().real(op.input(0)))};
  const bool coarse = op.raw(0).dtype() == op.result_dtype() && fits_eight_bits(fixed->ratio());
  return {fixed->result(coarse ? rescale_by_eight_bits(fixed->steps(0), fixed->ratio())
                               : rescale_twice(fixed->steps(0), fixed->ratio()))};
}

Values cast_to_result(Operator& op) { return {cast(op.raw(0), op.result_dtype())}; }

Value square(Value x) { return x * x; }

Values add_all(Operator& op) {
  Value sum = op.real(0);
  for (int64_t index = 1; index < op.input_count(); ++index) sum = sum + op.real(index);
  return {sum};
}

Values gelu(Operator& op) {
  const bool approximate = op.options<schema::Gelu>().approximate();
  return {map(approximate ? Function::gelu_tanh : Function::gelu, op.real(0))};
}

Values leaky_relu(Operator& op) {
  const float slope = op.options<schema::LeakyRelu>().slope();
  const auto fixed = FixedPoint::of(op);
  if (!fixed) return {map({Function::leaky_relu, slope}, op.real(0))};
  const Value x = fixed->steps(0);
  const float above = fixed->ratio(), below = above * slope;
  const bool coarse = fits_eight_bits(above) && fits_eight_bits(below);
  const auto scaled = [&](float ratio) {
    return coarse ? rescale_by_eight_bits(x, ratio) : rescale_twice(x, ratio);
  };
  return {fixed->result(select(less(x, 0), scaled(below), scaled(above)))};
}

Values parametric_relu(Operator& op) {
  const auto fixed = FixedPoint::of(op, {0, 1});
  if (!fixed) return binary<Function::prelu>(op);
  const Value x = fixed->steps(0);
  const float below = fixed->scale(0) * fixed->scale(1) / fixed->result_scale();
  return {fixed->result(select(less(x, 0), rescale_twice(x * fixed->steps(1), below),
                               rescale_twice(x, fixed->ratio())))};
}

Values divide(Operator& op) {
  const auto fixed = FixedPoint::of(op, {0, 1});
  if (!fixed || op.options<schema::Divide>().activation() != schema::Activation::NONE)
    return arithmetic<Function::divide, schema::Divide>(op);
  // Calibration often makes the ratio a short number but for its last bit, which then decides the
  // ties. So the short part and the rest are taken apart.
  const float ratio = fixed->scale(0) / (fixed->scale(1) * fixed->result_scale());
  const float unit = std::ldexp(1.0F, std::ilogb(ratio) - 11),
              most = std::round(ratio / unit) * unit;
  const Value quotient = clamp(fixed->steps(0) * most / fixed->steps(1), -1024, 1024);
  const Value whole = map(Function::round, quotient);
  const Value rest = quotient - whole + quotient * ((ratio - most) / most);
  return {fixed->result(whole + map(Function::round, rest))};
}

// Bytes are first brought to a common step, which is 1/64 of the larger of theirs.
Values squared_difference(Operator& op) {
  const auto fixed = FixedPoint::of(op, {0, 1});
  if (!fixed) return {square(op.real(0) - op.real(1))};
  const double step = std::max(fixed->scale(0), fixed->scale(1)) / 64.0;
  const auto common = [&](int64_t operand) {
    return rescale_twice(fixed->steps(operand) * 128, fixed->scale(operand) / (128 * step));
  };
  return {fixed->result(
      rescale_twice(square(common(0) - common(1)), step * step / fixed->result_scale()))};
}

Values select_broadcast(Operator& op) {
  return {select(op.raw(0), op.as_result(1), op.as_result(2))};
}

// A condition of rank 1 chooses along the first axis.
Values select_rows(Operator& op) {
  Value condition = op.raw(0);
  if (condition.rank() == 1) {
    for (int axis = 1; axis < op.raw(1).rank(); ++axis) condition = unsqueeze(condition, {-1});
  }
  return {select(condition, op.as_result(1), op.as_result(2))};
}

// The range is first shifted so that zero is one of its levels.
Values fake_quantize(Operator& op) {
  const auto& options = op.options<schema::FakeQuantize>();
  if (options.bits() < 2 || options.bits() > 16 || !(options.least() < options.most())) {
    invalid("{} bits cannot cover [{}, {}]", options.bits(), options.least(), options.most());
  }
  const auto steps = static_cast<float>((1 << options.bits()) - (options.narrow() ? 2 : 1));
  const float scale = (options.most() - options.least()) / steps;
  const float zero = std::round(std::clamp(-options.least() / scale, 0.0F, steps));
  const float low = -zero * scale;
  const Value above = clamp(op.real(0), low, (steps - zero) * scale) - low;
  return {map(Function::floor, above * (1 / scale) + 0.5) * scale + low};
}

Values bucketize(Operator& op) {
  const auto* bounds = op.options<schema::Bucketize>().bounds();
  if (length(bounds) == 0) return {full_like(op.raw(0), 0)};
  const Value x = op.raw(0);
  const DType dtype = x.dtype() == DType::float64 ? DType::float64 : DType::float32;
  const Tensor sorted = Tensor::of<float>({length(bounds)}, {bounds->data(), bounds->size()});
  return {count_bounds(cast(x, dtype), op.builder().constant(sorted.cast(dtype)), false)};
}

Values bitcast(Operator& op) { return {apply(op::Bitcast{op.result_dtype()}, {op.raw(0)})}; }

}  // namespace

std::span<const Row> elementwise_operators() {
  static constexpr Row table[] = {
      {"ABS", absolute},
      {"ADD", arithmetic<Function::add, schema::Add>},
      {"ADD_N", add_all},
      {"ATAN2", binary<Function::atan2>},
      {"BITCAST", bitcast},
      {"BITWISE_XOR", binary<Function::bit_xor>},
      {"BUCKETIZE", bucketize},
      {"CAST", cast_to_result},
      {"CEIL", unary<Function::ceil>},
      {"COS", unary<Function::cos>},
      {"DENSIFY", [](Operator& op) { return Values{op.raw(0)}; }},
      {"DEQUANTIZE", dequantize},
      {"DIV", divide},
      {"ELU",
       [](Operator& op) {
         return Values{map(Function{Function::elu, 1}, op.real(0))};
       }},
      {"EQUAL", binary<Function::equal>},
      {"EXP", unary<Function::exp>},
      {"FAKE_QUANT", fake_quantize},
      {"FLOOR", unary<Function::floor>},
      {"FLOOR_DIV", binary<Function::floor_divide>},
      {"FLOOR_MOD", binary<Function::modulo>},
      {"GELU", gelu},
      {"GREATER", swapped<Function::less>},
      {"GREATER_EQUAL", swapped<Function::less_equal>},
      {"HARD_SWISH", unary<Function::hard_swish>},
      {"LEAKY_RELU", leaky_relu},
      {"LESS", binary<Function::less>},
      {"LESS_EQUAL", binary<Function::less_equal>},
      {"LOG", unary<Function::log>},
      {"LOGICAL_AND", binary<Function::bit_and>},
      {"LOGICAL_NOT", [](Operator& op) { return Values{logical_not(op.raw(0))}; }},
      {"LOGICAL_OR", binary<Function::bit_or>},
      {"LOGISTIC", unary<Function::sigmoid>},
      {"MAXIMUM", binary<Function::maximum>},
      {"MINIMUM", binary<Function::minimum>},
      {"MUL", arithmetic<Function::multiply, schema::Multiply>},
      {"NEG", unary<Function::negate>},
      {"NOT_EQUAL", binary<Function::not_equal>},
      {"POW", binary<Function::power>},
      {"PRELU", parametric_relu},
      {"QUANTIZE", quantize},
      {"RELU", activated<schema::Activation::RELU>},
      {"RELU6", activated<schema::Activation::RELU6>},
      {"RELU_0_TO_1",
       [](Operator& op) {
         return clamped(op, {Function::clamp, 0, 1});
       }},
      {"RELU_N1_TO_1", activated<schema::Activation::RELU_N1_TO_1>},
      {"RIGHT_SHIFT",
       [](Operator& op) {
         return tensorflow::lower_operator("RightShift", {}, op.raw_operands());
       }},
      {"ROUND", unary<Function::round>},
      {"RSQRT", unary<Function::rsqrt>},
      {"SELECT", select_rows},
      {"SELECT_V2", select_broadcast},
      {"SIGN", unary<Function::sign>},
      {"SIN", unary<Function::sin>},
      {"SQRT", unary<Function::sqrt>},
      {"SQUARE", [](Operator& op) { return Values{square(op.real(0))}; }},
      {"SQUARED_DIFFERENCE", squared_difference},
      {"SUB", arithmetic<Function::subtract, schema::Subtract>},
      {"TANH", unary<Function::tanh>},
      {"ZEROS_LIKE", [](Operator& op) { return Values{full_like(op.real(0), 0)}; }},
  };
  return table;
}

}  // namespace forerun::import::tflite
