// Arithmetic, comparisons and logic on each element, with PyTorch's promotion of types.

#include <cmath>
#include <limits>
#include <numbers>
#include "import/torch/ops/lowering.h"

namespace forerun::import::torch {
namespace {

using F = Function;

template <F::Kind kind>
Value on_floats(Call& call) {
  return map(kind, to_float(call[0]));
}

template <F::Kind kind>
Value rounding(Call& call) {
  return is_float(call[0].dtype()) ? map(kind, call[0]) : call[0];
}

Value cut_fraction(Value x) {
  return is_float(x.dtype()) ? select(less(x, 0), map(F::ceil, x), map(F::floor, x)) : x;
}

Value is_nan(Value x) { return not_equal(x, x); }

Value is_infinite(Value x) {
  return is_float(x.dtype()) ? equal(map(F::abs, x), INFINITY) : is_nan(x);
}

// Of a negative zero too.
Value is_negative(Value x) {
  return is_float(x.dtype()) ? less(x, 0) | less(1 / x, 0) : less(x, 0);
}

Values pair_of(Call& call) { return call.promoted({call.item(0), call.item(1)}); }

// A number is not rounded to 16 bits before it meets a tensor of such floats.
Value combine(Call& call, bool on_floats, FunctionRef<Value(Value, Value)> formula) {
  DType dtype = common_dtype(Items{call.item(0), call.item(1)});
  if (on_floats && !is_float(dtype)) dtype = DType::float32;
  const bool widens = is_short_float(dtype) && (call[0].rank() == 0 || call[1].rank() == 0);
  const DType working = widens ? DType::float32 : dtype;
  return cast(formula(call.operand(0, working), call.operand(1, working)), dtype);
}

bool is_complex(const Call& call) {
  return call.item(0).is(Item::complex) || call.item(1).is(Item::complex);
}

Value times(const Call& call, Key factor, Value x) {
  const Item item = call.item(factor);
  const bool is_one = !item.is_given() || (item.is_literal_number() && item.as_real() == 1);
  return is_one ? x : x * call.operand(item, x.dtype());
}

template <F::Kind kind>
Result lower_sum(Call& call) {
  if (is_complex(call)) return complex_arithmetic(call, kind);
  return combine(call, false, [&](Value a, Value b) {
    return a.dtype() == DType::boolean ? a | b : map(kind, a, times(call, "alpha", b));
  });
}

Result lower_mul(Call& call) {
  if (is_complex(call)) return complex_arithmetic(call, F::multiply);
  return combine(call, false,
                 [](Value a, Value b) { return a.dtype() == DType::boolean ? a & b : a * b; });
}

Result lower_div(Call& call) {
  if (is_complex(call)) return complex_arithmetic(call, F::divide);
  constexpr int64_t first_true_division = 4;
  const int mode = call.choice("rounding_mode", {"", "trunc", "floor"});
  return combine(
      call, mode == 0 && call.trace().version >= first_true_division, [&](Value a, Value b) {
        return mode == 2 ? map(F::floor_divide, a, b) : mode == 1 ? cut_fraction(a / b) : a / b;
      });
}

template <F::Kind kind>
Value binary(Call& call) {
  return combine(call, F{kind}.needs_float(), [](Value a, Value b) { return map(kind, a, b); });
}

// A whole number is not wrapped into a narrow type before it is compared.
template <F::Kind kind, bool swaps = false>
Value compare(Call& call) {
  DType dtype = common_dtype(Items{call.item(0), call.item(1)});
  if (!is_float(dtype) && size_of(dtype) < 4 && call.item(1).is(Item::integer))
    dtype = DType::int64;
  return map(kind, call.operand(swaps ? 1 : 0, dtype), call.operand(swaps ? 0 : 1, dtype));
}

template <F::Kind kind>
Value logic(Call& call) {
  return map(kind, call.operand(0, DType::boolean), call.operand(1, DType::boolean));
}

Value invert(Call& call) {
  const Value x = call[0];
  return x.dtype() == DType::boolean
             ? logical_not(x)
             : map(F::bit_xor, x, call.operand(Item::of_integer(-1), x.dtype()));
}

Value bound(Call& call, const Item& low, const Item& high) {
  const Values in = call.promoted({call.item(0), low, high});
  const auto is_plain = [](const Item& item) {
    return !item.is_given() || item.is_literal_number();
  };
  const double least = low.is_literal_number() ? low.as_real() : -INFINITY;
  const double most = high.is_literal_number() ? high.as_real() : INFINITY;
  if (in[0].dtype() == DType::float32 && is_plain(low) && is_plain(high) && least <= most) {
    return clamp(in[0], static_cast<float>(least), static_cast<float>(most));
  }
  const Value raised = in[1] ? maximum(in[0], in[1]) : in[0];
  return in[2] ? minimum(raised, in[2]) : raised;
}

// Whether `condition` is not any(not (scores == -infinity)), as a decomposed attention has it.
bool finds_hidden_rows(Value condition, Value scores) {
  const auto without_test = [](Value x, double number) {
    const auto* test = x.op<op::Map>();
    const bool fits =
        test != nullptr && test->function.kind == F::equal && x.operand(1).number() == number;
    return fits ? x.operand(0) : Value();
  };
  const Value any = without_test(condition, 0);
  const auto* over = any.op<op::Reduce>();
  return over != nullptr && over->reduction == Reduction::max && over->keep_axes &&
         over->axes == Ints{scores.rank() - 1} &&
         without_test(without_test(any.operand(0), 0), -INFINITY) == scores;
}

Result lower_where(Call& call) {
  const Value condition = call.operand(0, DType::boolean);
  if (!call.has(1)) {
    const Value places = nonzero(condition);
    Values columns;
    for (int axis = 0; axis < condition.rank(); ++axis) columns.push_back(pick(places, 1, axis));
    return columns;
  }
  const Values in = call.promoted({call.item(1), call.item(2)});
  // The softmax of such rows is NaN, and that is the form in which attention is recognised.
  const auto* weights = in[1].op<op::Softmax>();
  if (weights != nullptr && !weights->logarithm && weights->axis == in[1].rank() - 1 &&
      finds_hidden_rows(condition, in[1].operand(0))) {
    Value filler = in[0];
    if (filler.op<op::Broadcast>() != nullptr) filler = filler.operand(0);
    const bool is_zero =
        filler.is_constant() && reduce_all(Reduction::min, equal(filler, 0)).number() == 1.0;
    if (is_zero) return select(is_nan(in[1]), 0, in[1]);
  }
  return select(condition, in[0], in[1]);
}

Value lower_round(Call& call) {
  const double factor = std::pow(10, call.number("decimals", 0));
  return factor == 1 ? rounding<F::round>(call) : map(F::round, call[0] * factor) / factor;
}

Value lower_nan_to_num(Call& call) {
  const Value x = call[0];
  if (!is_float(x.dtype())) return x;
  const double largest = x.dtype() == DType::float64    ? std::numeric_limits<double>::max()
                         : x.dtype() == DType::float16  ? 65504
                         : x.dtype() == DType::bfloat16 ? 0x1.fep127
                                                        : std::numeric_limits<float>::max();
  const Value finite = select(equal(x, INFINITY), call.number("posinf", largest),
                              select(equal(x, -INFINITY), call.number("neginf", -largest), x));
  return select(is_nan(x), call.number("nan", 0), finite);
}

Value lower_lerp(Call& call) {
  const Values in = call.promoted({call.item(0), call.item(1), call.item(2)});
  return in[0] + in[2] * (in[1] - in[0]);
}

template <F::Kind kind>
Value add_combined(Call& call) {
  const Values in = call.promoted({call.item(0), call.item(1), call.item(2)});
  return in[0] + times(call, "value", map(kind, in[1], in[2]));
}

Value lower_logit(Call& call) {
  Value x = to_float(call[0]);
  if (call.has("eps")) x = minimum(maximum(x, call.number("eps")), 1 - call.number("eps"));
  return map(F::log, x / (1 - x));
}

Value lower_sinc(Call& call) {
  const Value x = to_float(call[0]) * std::numbers::pi;
  return select(equal(x, 0), 1, map(F::sin, x) / x);
}

Value lower_logaddexp(Call& call) {
  return combine(call, true, [](Value a, Value b) {
    const Value gap = select(equal(a, b), 0, map(F::abs, a - b));
    return maximum(a, b) + map(F::log1p, map(F::exp, -gap));
  });
}

Value lower_isclose(Call& call) {
  const Values in = pair_of(call);
  const Value a = to_float(in[0]), b = to_float(in[1]);
  const Value allowed = map(F::abs, b) * call.number("rtol", 1e-5) + call.number("atol", 1e-8);
  const Value close =
      equal(a, b) | (less_equal(map(F::abs, a - b), allowed) & logical_not(is_infinite(b)));
  return call.flag("equal_nan") ? close | (is_nan(a) & is_nan(b)) : close;
}

template <F::Kind kind>
Value skipping_nan(Call& call) {
  const Values in = pair_of(call);
  return select(is_nan(in[0]), in[1], select(is_nan(in[1]), in[0], map(kind, in[0], in[1])));
}

constexpr Operator unary(std::string_view name, Lower lower) {
  return {name, lower, "self", keeps_layout};
}
constexpr Operator on_pair(std::string_view name, Lower lower) {
  return {name, lower, "self other", keeps_layout};
}

}  // namespace

Operators arithmetic_operators() {
  static constexpr Operator table[] = {
      on_pair("__and__", binary<F::bit_and>),
      on_pair("__lshift__", binary<F::shift_left>),
      on_pair("__or__", binary<F::bit_or>),
      on_pair("__rshift__", binary<F::shift_right>),
      on_pair("__xor__", binary<F::bit_xor>),
      unary("abs",
            [](Call& call) {
              return is_complex(call) ? complex_magnitude(call) : map(F::abs, call[0]);
            }),
      unary("acos", on_floats<F::acos>),
      unary("acosh", on_floats<F::acosh>),
      {"add", lower_sum<F::add>, "self other alpha", keeps_layout},
      {"addcdiv", add_combined<F::divide>, "self tensor1 tensor2 value", keeps_layout},
      {"addcmul", add_combined<F::multiply>, "self tensor1 tensor2 value", keeps_layout},
      unary("asin", on_floats<F::asin>),
      unary("asinh", on_floats<F::asinh>),
      unary("atan", on_floats<F::atan>),
      on_pair("atan2", binary<F::atan2>),
      unary("atanh", on_floats<F::atanh>),
      on_pair("bitwise_and", binary<F::bit_and>),
      on_pair("bitwise_left_shift", binary<F::shift_left>),
      unary("bitwise_not", invert),
      on_pair("bitwise_or", binary<F::bit_or>),
      on_pair("bitwise_right_shift", binary<F::shift_right>),
      on_pair("bitwise_xor", binary<F::bit_xor>),
      unary("ceil", rounding<F::ceil>),
      {"clamp", [](Call& call) { return bound(call, call.item(1), call.item(2)); }, "self min max",
       keeps_layout},
      on_pair("clamp_max", [](Call& call) { return bound(call, {}, call.item(1)); }),
      on_pair("clamp_min", [](Call& call) { return bound(call, call.item(1), {}); }),
      on_pair("copysign",
              [](Call& call) {
                return combine(call, true, [](Value a, Value b) {
                  return select(is_negative(b), -map(F::abs, a), map(F::abs, a));
                });
              }),
      unary("cos", on_floats<F::cos>),
      unary("cosh", on_floats<F::cosh>),
      unary("deg2rad", [](Call& call) { return to_float(call[0]) * (std::numbers::pi / 180); }),
      {"div", lower_div, "self other rounding_mode", keeps_layout},
      on_pair("eq", compare<F::equal>),
      unary("erf", on_floats<F::erf>),
      unary("erfc", [](Call& call) { return 1 - on_floats<F::erf>(call); }),
      unary("exp", on_floats<F::exp>),
      unary("exp2", [](Call& call) { return power(2, to_float(call[0])); }),
      unary("expm1", on_floats<F::expm1>),
      unary("floor", rounding<F::floor>),
      on_pair("floor_divide", binary<F::floor_divide>),
      on_pair("fmax", skipping_nan<F::maximum>),
      on_pair("fmin", skipping_nan<F::minimum>),
      on_pair("fmod", binary<F::remainder>),
      unary("frac", [](Call& call) { return call[0] - cut_fraction(call[0]); }),
      on_pair("ge", compare<F::less_equal, true>),
      on_pair("gt", compare<F::less, true>),
      on_pair("hypot",
              [](Call& call) {
                return combine(call, true,
                               [](Value a, Value b) { return map(F::sqrt, a * a + b * b); });
              }),
      {"isclose", lower_isclose, "self other rtol atol equal_nan"},
      unary("isfinite",
            [](Call& call) { return logical_not(is_nan(call[0]) | is_infinite(call[0])); }),
      unary("isinf", [](Call& call) { return is_infinite(call[0]); }),
      unary("isnan", [](Call& call) { return is_nan(call[0]); }),
      unary("isneginf", [](Call& call) { return equal(to_float(call[0]), -INFINITY); }),
      unary("isposinf", [](Call& call) { return equal(to_float(call[0]), INFINITY); }),
      on_pair("le", compare<F::less_equal>),
      {"lerp", lower_lerp, "self end weight", keeps_layout},
      unary("log", on_floats<F::log>),
      unary("log10", [](Call& call) { return on_floats<F::log>(call) / std::numbers::ln10; }),
      unary("log1p", on_floats<F::log1p>),
      unary("log2", [](Call& call) { return on_floats<F::log>(call) / std::numbers::ln2; }),
      on_pair("logaddexp", lower_logaddexp),
      on_pair("logical_and", logic<F::bit_and>),
      unary("logical_not", [](Call& call) { return logical_not(call[0]); }),
      on_pair("logical_or", logic<F::bit_or>),
      on_pair("logical_xor", logic<F::bit_xor>),
      {"logit", lower_logit, "self eps", keeps_layout},
      on_pair("lt", compare<F::less>),
      {"masked_fill",
       [](Call& call) {
         return select(call.operand(1, DType::boolean), call.operand(2, call[0].dtype()), call[0]);
       },
       "self mask value"},
      on_pair("maximum", binary<F::maximum>),
      on_pair("minimum", binary<F::minimum>),
      on_pair("mul", lower_mul),
      {"nan_to_num", lower_nan_to_num, "self nan posinf neginf", keeps_layout},
      on_pair("ne", compare<F::not_equal>),
      {"neg", [](Call& call) { return -call[0]; }, "self", keeps_layout | linear},
      on_pair("pow", binary<F::power>),
      unary("rad2deg", [](Call& call) { return to_float(call[0]) * (180 / std::numbers::pi); }),
      unary("reciprocal", [](Call& call) { return 1 / to_float(call[0]); }),
      on_pair("remainder", binary<F::modulo>),
      {"round", lower_round, "self decimals", keeps_layout},
      unary("rsqrt", on_floats<F::rsqrt>),
      {"rsub",
       [](Call& call) {
         return combine(call, false, [&](Value a, Value b) { return b - times(call, "alpha", a); });
       },
       "self other alpha", keeps_layout},
      unary("sign", [](Call& call) { return select(is_nan(call[0]), 0, map(F::sign, call[0])); }),
      unary("signbit", [](Call& call) { return is_negative(call[0]); }),
      unary("sin", on_floats<F::sin>),
      unary("sinc", lower_sinc),
      unary("sinh", on_floats<F::sinh>),
      unary("sqrt", on_floats<F::sqrt>),
      unary("square", [](Call& call) { return call[0] * call[0]; }),
      {"sub", lower_sum<F::subtract>, "self other alpha", keeps_layout},
      unary("tan", on_floats<F::tan>),
      unary("trunc", [](Call& call) { return cut_fraction(call[0]); }),
      {"where", lower_where, "condition self other"},
      on_pair("xlogy",
              [](Call& call) {
                return combine(call, true, [](Value a, Value b) {
                  return select(equal(a, 0) & equal(b, b), 0, a * map(F::log, b));
                });
              }),
  };
  return table;
}

}  // namespace forerun::import::torch
