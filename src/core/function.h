// The functions that work on each element, as graphs, kernels and shaders all name them.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <string_view>
#include <vector>

namespace forerun {

// Every function passes a NaN on. Integer arithmetic wraps, and an integer divided by 0 gives 0.
struct Function {
  enum Kind : uint8_t {
    // One operand, of any number type.
    identity,
    negate,
    abs,
    sign,
    clamp,  // to [alpha, beta]
    floor,
    ceil,
    round,  // ties to even
    // One operand, a float.
    sqrt,
    rsqrt,
    exp,
    expm1,
    log,
    log1p,
    sin,
    cos,
    tan,
    asin,
    acos,
    atan,
    sinh,
    cosh,
    tanh,
    asinh,
    acosh,
    atanh,
    erf,
    sigmoid,
    softplus,
    softsign,
    swish,         // x * sigmoid(x)
    gelu,          // x * (1 + erf(x / sqrt 2)) / 2
    gelu_tanh,     // its approximation by tanh
    leaky_relu,    // x < 0 ? alpha * x : x
    elu,           // x < 0 ? alpha * expm1(x) : x
    hard_sigmoid,  // clamp(alpha * x + beta, 0, 1)
    hard_swish,    // x * clamp(x / 6 + 1 / 2, 0, 1)
    // Two operands of one type.
    add,
    subtract,
    multiply,
    divide,  // integers: towards zero
    floor_divide,
    remainder,  // with the sign of the dividend
    modulo,     // with the sign of the divisor
    power,
    minimum,
    maximum,
    prelu,  // a < 0 ? a * b : a
    atan2,
    bit_and,  // also "and", "or" and "xor" of booleans
    bit_or,
    bit_xor,
    shift_left,
    shift_right,
    // Two operands of one type; the result is boolean.
    equal,
    not_equal,
    less,
    less_equal,
    // A boolean, then two operands of one type.
    select,
  };

  Kind kind = identity;
  float alpha = 0;
  float beta = 0;

  static constexpr Function relu() { return {clamp, 0, std::numeric_limits<float>::infinity()}; }

  constexpr int arity() const { return kind < add ? 1 : kind < select ? 2 : 3; }
  constexpr bool compares() const { return kind >= equal && kind <= less_equal; }
  constexpr bool needs_float() const { return (kind >= sqrt && kind < add) || kind == atan2; }
  constexpr bool needs_bits() const { return kind >= bit_and && kind <= shift_right; }

  bool operator==(const Function&) const = default;
};

std::string_view to_string(Function::Kind kind);

// A formula over n inputs. An operand below n is that input, and n + i is the result of term i.
// The last term is the formula's result.
struct Term {
  Function function;
  std::array<uint8_t, 3> operands{};
};
using Formula = std::vector<Term>;

// How many elements become one. On booleans `min` is "all" and `max` is "any".
enum class Reduction : uint8_t { sum, mean, product, min, max };
constexpr std::string_view names_of(Reduction /*reduction*/) { return "sum mean product min max"; }

}  // namespace forerun
