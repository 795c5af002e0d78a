// The nodes of `keras.ops` and `keras.activations` that work on each element.
#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numbers>

#include "import/keras/layers/activations.h"
#include "import/keras/layers/operations.h"
#include "import/tensorflow/operators.h"

namespace forerun::import::keras {
namespace {

// Orders the types so that the later of two holds the values of both.
int generality(DType type) {
  if (type == DType::boolean) return 0;
  return static_cast<int>(2 * size_of(type)) + (is_float(type) ? 100 : is_unsigned(type) ? -1 : 0);
}

Values pair_of(const Call& call) {
  const Config arguments[] = {call.argument(0, "x1"), call.argument(1, "x2")};
  return promoted(call, arguments);
}

Value truth(Value x) { return cast(x, DType::boolean); }

template <Function::Kind Kind>
Results unary(Call& call) {
  return map(Kind, Function{Kind}.needs_float() ? call.x() : call.input().value);
}

template <Function::Kind Kind>
Results float_unary(Call& call) {
  return map(Kind, call.x());
}

template <Function::Kind Kind, bool Swapped = false>
Results binary(Call& call) {
  const Values in = pair_of(call);
  return map(Kind, in[Swapped ? 1 : 0], in[Swapped ? 0 : 1]);
}

template <Function::Kind Kind>
Results float_binary(Call& call) {
  const Values in = pair_of(call);
  return map(Kind, as_float(in[0]), as_float(in[1]));
}

template <Function::Kind Kind>
Results logical(Call& call) {
  const Values in = pair_of(call);
  return map(Kind, truth(in[0]), truth(in[1]));
}

// The class is named after the activation, and its config holds the options.
Results activation_by_class(Call& call) {
  const std::string name = snake_case(call.layer.class_name);
  if (!call.config.has("axis") || call.config["axis"])
    return apply_activation(name, call.x(), call.config);
  // An axis of None stands for all elements together.
  return reshape(apply_activation(name, reshape(call.x(), Ints{-1})), shape_of(call.x()));
}

Results as_in_tensorflow(std::string_view type, const Values& operands) {
  return tensorflow::lower_operator(type, {}, operands);
}

Results where(Call& call) {
  const Config choices[] = {call.argument(1, "x1"), call.argument(2, "x2")};
  if (!choices[0]) unsupported("with one argument it gives a number of results that is not known");
  const Values in = promoted(call, choices);
  return select(truth(call.value(call.argument(0, "condition"))), in[0], in[1]);
}

Results clip(Call& call) {
  const Config arguments[] = {call.argument(0, "x"), call.config.at("x_min"),
                              call.config.at("x_max")};
  const Values in = promoted(call, arguments);
  const auto low = in[1].number(), high = in[2].number();
  if (!low || !high || !is_float(in[0].dtype())) return minimum(maximum(in[0], in[1]), in[2]);
  return clamp(in[0], static_cast<float>(*low), static_cast<float>(*high));
}

Results rounded(Call& call) {
  const double scale = std::pow(10.0, call.config["decimals"].number(0));
  const Value x = call.input().value;
  if (is_integer(x.dtype()) && scale >= 1) return x;
  if (scale == 1) return map(Function::round, x);
  const Value y = map(Function::round, call.x() * scale) / scale;
  return is_integer(x.dtype()) ? cast(y, x.dtype()) : y;
}

Results convert(Call& call) {
  const Config& dtype = call.config["dtype"];
  return dtype ? cast(call.input().value, number_type(dtype)) : call.input().value;
}

Results filled(Call& call, double number) { return full_like(convert(call)[0].value, number); }

Results square(Call& call) { return call.input().value * call.input().value; }

Results hypotenuse(Call& call) {
  const Values in = pair_of(call);
  const Value a = call.computed(in[0]), b = call.computed(in[1]);
  return map(Function::sqrt, a * a + b * b);
}

Results log_of_two_exps(Call& call) {
  const Values in = pair_of(call);
  const Value a = call.computed(in[0]), b = call.computed(in[1]);
  const Value gap = select(equal(a, b), 0, map(Function::abs, a - b));  // Of infinities too.
  return maximum(a, b) + map(Function::log1p, map(Function::exp, -gap));
}

Results without_nan(Call& call) {
  const Value x = call.input().value;
  if (!is_float(x.dtype())) return x;
  const double largest = x.dtype() == DType::float64 ? DBL_MAX : FLT_MAX;
  Value y = select(equal(x, x), x, call.config["nan"].number(0));
  y = select(equal(x, HUGE_VAL), call.config["posinf"].number(largest), y);
  return select(equal(x, -HUGE_VAL), call.config["neginf"].number(-largest), y);
}

Results divide_no_nan(Call& call) {
  const Values in = pair_of(call);
  return as_in_tensorflow("DivNoNan", {as_float(in[0]), as_float(in[1])});
}

}  // namespace

Values promoted(const Call& call, std::span<const Config> arguments) {
  using References = std::vector<std::reference_wrapper<const Config>>;
  return promoted(call, References(arguments.begin(), arguments.end()));
}

Values promoted(const Call& call,
                const std::vector<std::reference_wrapper<const Config>>& arguments) {
  DType common = DType::boolean;
  Values values;
  for (const Config& argument : arguments) {
    values.push_back(call.value(argument));
    // A plain integer takes the type of any integer tensor beside it.
    const bool weak = call.tensors_in(argument).empty() && is_integer(values.back().dtype());
    if (!weak && generality(values.back().dtype()) > generality(common)) {
      common = values.back().dtype();
    }
  }
  const auto is_number = [](Value value) { return value.dtype() != DType::boolean; };
  if (common == DType::boolean && std::any_of(values.begin(), values.end(), is_number)) {
    common = DType::int32;
  }
  for (size_t index = 0; index < values.size(); ++index) {
    if (values[index].dtype() == common) continue;
    values[index] = cast(call.value(arguments[index], common), common);
  }
  return values;
}

LayerKinds elementwise_operations() {
  using F = Function;
  static constexpr LayerKind kinds[] = {
      {"Abs", unary<F::abs>},
      {"Absolute", unary<F::abs>},
      {"Arccos", unary<F::acos>},
      {"Arccosh", unary<F::acosh>},
      {"Arcsin", unary<F::asin>},
      {"Arcsinh", unary<F::asinh>},
      {"Arctan", unary<F::atan>},
      {"Arctanh", unary<F::atanh>},
      {"Ceil", float_unary<F::ceil>},
      {"Cos", unary<F::cos>},
      {"Cosh", unary<F::cosh>},
      {"Erf", unary<F::erf>},
      {"Exp", unary<F::exp>},
      {"Expm1", unary<F::expm1>},
      {"Floor", float_unary<F::floor>},
      {"Log", unary<F::log>},
      {"Log1p", unary<F::log1p>},
      {"Negative", unary<F::negate>},
      {"Rsqrt", unary<F::rsqrt>},
      {"Sign", unary<F::sign>},
      {"Sin", unary<F::sin>},
      {"Sinh", unary<F::sinh>},
      {"Sqrt", unary<F::sqrt>},
      {"Tan", unary<F::tan>},
      {"Tanh", unary<F::tanh>},

      {"Clip", clip},
      {"Exp2", [](Call& call) -> Results { return map(F::exp, call.x() * std::numbers::ln2); }},
      {"Isfinite", [](Call& call) { return as_in_tensorflow("IsFinite", {call.x()}); }},
      {"Isinf", [](Call& call) { return as_in_tensorflow("IsInf", {call.x()}); }},
      {"Isnan", [](Call& call) { return as_in_tensorflow("IsNan", {call.x()}); }},
      {"Log10", [](Call& call) -> Results { return map(F::log, call.x()) * std::numbers::log10e; }},
      {"Log2", [](Call& call) -> Results { return map(F::log, call.x()) * std::numbers::log2e; }},
      {"LogicalNot", [](Call& call) -> Results { return logical_not(call.input().value); }},
      {"NanToNum", without_nan},
      {"Reciprocal", [](Call& call) -> Results { return 1 / call.x(); }},
      {"Round", rounded},
      {"Square", square},
      {"Trunc",
       [](Call& call) -> Results {
         return map(F::sign, call.x()) * map(F::floor, map(F::abs, call.x()));
       }},

      {"Array", convert},
      {"Cast", convert},
      {"ConvertToTensor", convert},
      {"Copy", convert},
      {"StopGradient", convert},
      {"FullLike",
       [](Call& call) { return filled(call, call.argument(1, "fill_value").number()); }},
      {"OnesLike", [](Call& call) { return filled(call, 1); }},
      {"ZerosLike", [](Call& call) { return filled(call, 0); }},

      {"Add", binary<F::add>},
      {"Arctan2", float_binary<F::atan2>},
      {"BitwiseAnd", binary<F::bit_and>},
      {"BitwiseOr", binary<F::bit_or>},
      {"BitwiseXor", binary<F::bit_xor>},
      {"Divide", float_binary<F::divide>},
      {"DivideNoNan", divide_no_nan},
      {"Equal", binary<F::equal>},
      {"FloorDivide", binary<F::floor_divide>},
      {"Greater", binary<F::less, true>},
      {"GreaterEqual", binary<F::less_equal, true>},
      {"Hypot", hypotenuse},
      {"LeftShift", binary<F::shift_left>},
      {"Less", binary<F::less>},
      {"LessEqual", binary<F::less_equal>},
      {"Logaddexp", log_of_two_exps},
      {"LogicalAnd", logical<F::bit_and>},
      {"LogicalOr", logical<F::bit_or>},
      {"LogicalXor", logical<F::bit_xor>},
      {"Maximum", binary<F::maximum>},
      {"Minimum", binary<F::minimum>},
      {"Mod", binary<F::modulo>},
      {"Multiply", binary<F::multiply>},
      {"NotEqual", binary<F::not_equal>},
      {"Power", binary<F::power>},
      {"RightShift", binary<F::shift_right>},
      {"Subtract", binary<F::subtract>},
      {"TrueDivide", float_binary<F::divide>},
      {"Where", where},

      {"Celu", activation_by_class},
      {"Elu", activation_by_class},
      {"Gelu", activation_by_class},
      {"Glu", activation_by_class},
      {"HardShrink", activation_by_class},
      {"HardSigmoid", activation_by_class},
      {"HardSilu", activation_by_class},
      {"HardTanh", activation_by_class},
      {"LeakyRelu", activation_by_class},
      {"LogSigmoid", activation_by_class},
      {"LogSoftmax", activation_by_class},
      {"ReLU", activation_by_class},
      {"Relu", activation_by_class},
      {"Relu6", activation_by_class},
      {"Selu", activation_by_class},
      {"Sigmoid", activation_by_class},
      {"Silu", activation_by_class},
      {"SoftShrink", activation_by_class},
      {"Softmax", activation_by_class},
      {"Softplus", activation_by_class},
      {"Softsign", activation_by_class},
      {"SparsePlus", activation_by_class},
      {"SparseSigmoid", activation_by_class},
      {"Sparsemax", activation_by_class},
      {"Squareplus", activation_by_class},
      {"TanhShrink", activation_by_class},
      {"Threshold", activation_by_class},
  };
  return kinds;
}

}  // namespace forerun::import::keras
