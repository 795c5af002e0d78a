// The scalar block kernels of the element-wise functions. They are written for the widest type of
// each family; the engine widens narrower operands and narrows the result.
#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "kernels/elementwise/block.h"
#include "kernels/elementwise/scalar_loop.h"

namespace forerun::kernels {
namespace {

using F = Function;

double logistic(double x) { return 1 / (1 + std::exp(-x)); }

template <F::Kind K>
double unary(Function function, double x) {
  const double alpha = function.alpha;
  const double beta = function.beta;
  if constexpr (K == F::identity) return x;
  if constexpr (K == F::negate) return -x;
  if constexpr (K == F::abs) return std::abs(x);
  if constexpr (K == F::sign) return std::abs(x) > 0 ? std::copysign(1, x) : x;
  if constexpr (K == F::clamp) return std::min(std::max(x, alpha), beta);
  if constexpr (K == F::floor) return std::floor(x);
  if constexpr (K == F::ceil) return std::ceil(x);
  if constexpr (K == F::round) return std::nearbyint(x);
  if constexpr (K == F::sqrt) return std::sqrt(x);
  if constexpr (K == F::rsqrt) return 1 / std::sqrt(x);
  if constexpr (K == F::exp) return std::exp(x);
  if constexpr (K == F::expm1) return std::expm1(x);
  if constexpr (K == F::log) return std::log(x);
  if constexpr (K == F::log1p) return std::log1p(x);
  if constexpr (K == F::sin) return std::sin(x);
  if constexpr (K == F::cos) return std::cos(x);
  if constexpr (K == F::tan) return std::tan(x);
  if constexpr (K == F::asin) return std::asin(x);
  if constexpr (K == F::acos) return std::acos(x);
  if constexpr (K == F::atan) return std::atan(x);
  if constexpr (K == F::sinh) return std::sinh(x);
  if constexpr (K == F::cosh) return std::cosh(x);
  if constexpr (K == F::tanh) return std::tanh(x);
  if constexpr (K == F::asinh) return std::asinh(x);
  if constexpr (K == F::acosh) return std::acosh(x);
  if constexpr (K == F::atanh) return std::atanh(x);
  if constexpr (K == F::erf) return std::erf(x);
  if constexpr (K == F::sigmoid) return logistic(x);
  if constexpr (K == F::softplus) return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
  if constexpr (K == F::softsign) return x / (1 + std::abs(x));
  if constexpr (K == F::swish) return x * logistic(x);
  if constexpr (K == F::gelu) return x * std::erfc(-x / std::numbers::sqrt2) / 2;
  if constexpr (K == F::gelu_tanh) {
    return x * logistic(std::sqrt(8 / std::numbers::pi) * (x + 0.044715 * x * x * x));
  }
  if constexpr (K == F::leaky_relu) return x < 0 ? alpha * x : x;
  if constexpr (K == F::elu) return x < 0 ? alpha * std::expm1(x) : x;
  if constexpr (K == F::hard_sigmoid) return std::clamp(alpha * x + beta, 0.0, 1.0);
  if constexpr (K == F::hard_swish) return x * std::clamp(x / 6 + 0.5, 0.0, 1.0);
}

// Whether a remainder with the sign of the dividend has the wrong one for rounding down.
template <class T>
bool opposes(T remainder, T divisor) {
  return remainder != 0 && std::is_signed_v<T> && (remainder < T{}) != (divisor < T{});
}

template <F::Kind K>
double binary(Function /*function*/, double a, double b) {
  if constexpr (K == F::add) return a + b;
  if constexpr (K == F::subtract) return a - b;
  if constexpr (K == F::multiply) return a * b;
  if constexpr (K == F::divide) return a / b;
  if constexpr (K == F::floor_divide) return std::floor(a / b);
  if constexpr (K == F::remainder) return std::fmod(a, b);
  if constexpr (K == F::modulo) {
    const double rest = std::fmod(a, b);
    return opposes(rest, b) ? rest + b : rest;
  }
  if constexpr (K == F::power) return std::pow(a, b);
  if constexpr (K == F::minimum) return std::isnan(b) ? b : std::min(a, b);
  if constexpr (K == F::maximum) return std::isnan(b) ? b : std::max(a, b);
  if constexpr (K == F::prelu) return a < 0 ? a * b : a;
  if constexpr (K == F::atan2) return std::atan2(a, b);
}

// Integer arithmetic goes through this type, in which it wraps.
using Bits = uint64_t;

template <F::Kind K, class T>
T integer_unary(Function function, T x) {
  const bool negative = std::cmp_less(x, 0);
  if constexpr (K == F::negate) return static_cast<T>(-Bits(x));
  if constexpr (K == F::abs) return negative ? static_cast<T>(-Bits(x)) : x;
  if constexpr (K == F::sign) return negative ? T(-1) : T(x != 0);
  if constexpr (K == F::clamp) {
    return std::min(std::max(x, saturate<T>(function.alpha)), saturate<T>(function.beta));
  }
  return x;
}

template <class T>
T quotient(T a, T b) {
  if (std::cmp_equal(b, -1)) return static_cast<T>(-Bits(a));  // The lowest value would trap.
  return b == 0 ? 0 : a / b;
}

template <class T>
T leftover(T a, T b) {
  return b == 0 || std::cmp_equal(b, -1) ? 0 : a % b;
}

template <class T>
T integer_power(T base, T exponent) {
  if (std::cmp_less(exponent, 0) && base != 1 && base != T(-1)) return 0;
  Bits result = 1;
  for (Bits square = base, rest = exponent; rest != 0; square *= square, rest /= 2) {
    if (rest % 2 != 0) result *= square;
  }
  return static_cast<T>(result);
}

template <F::Kind K, class T>
T integer_binary(Function /*function*/, T a, T b) {
  if constexpr (K == F::add) return static_cast<T>(Bits(a) + Bits(b));
  if constexpr (K == F::subtract) return static_cast<T>(Bits(a) - Bits(b));
  if constexpr (K == F::multiply) return static_cast<T>(Bits(a) * Bits(b));
  if constexpr (K == F::divide) return quotient(a, b);
  if constexpr (K == F::floor_divide) return quotient(a, b) - T(opposes(leftover(a, b), b));
  if constexpr (K == F::remainder) return leftover(a, b);
  if constexpr (K == F::modulo) return leftover(a, b) + (opposes(leftover(a, b), b) ? b : 0);
  if constexpr (K == F::power) return integer_power(a, b);
  if constexpr (K == F::minimum) return std::min(a, b);
  if constexpr (K == F::maximum) return std::max(a, b);
  if constexpr (K == F::prelu) return std::cmp_less(a, 0) ? static_cast<T>(Bits(a) * Bits(b)) : a;
  if constexpr (K == F::bit_and) return a & b;
  if constexpr (K == F::bit_or) return a | b;
  if constexpr (K == F::bit_xor) return a ^ b;
  if constexpr (K == F::shift_left) return Bits(b) < 64 ? static_cast<T>(Bits(a) << b) : 0;
  if constexpr (K == F::shift_right) return Bits(b) < 64 ? a >> b : a >> 63 >> 1;
}

template <F::Kind K, class T>
bool compare(Function /*function*/, T a, T b) {
  if constexpr (K == F::equal) return a == b;
  if constexpr (K == F::not_equal) return a != b;
  if constexpr (K == F::less) return a < b;
  if constexpr (K == F::less_equal) return a <= b;
}

template <class T>
T choose(Function /*function*/, uint8_t condition, T a, T b) {
  return condition != 0 ? a : b;
}

template <class T, F::Kind K>
constexpr BlockKernel kernel_of() {
  constexpr Function function{K};
  constexpr bool on_floats = std::is_same_v<T, double>;
  if constexpr (on_floats ? function.needs_bits() : function.needs_float()) {
    return nullptr;
  } else if constexpr (K == F::select) {
    return scalar_loop<choose<T>, uint8_t, T, T>;
  } else if constexpr (function.compares()) {
    return scalar_loop<compare<K, T>, T, T>;
  } else if constexpr (on_floats && function.arity() == 1) {
    return scalar_loop<unary<K>, T>;
  } else if constexpr (on_floats) {
    return scalar_loop<binary<K>, T, T>;
  } else if constexpr (function.arity() == 1) {
    return scalar_loop<integer_unary<K, T>, T>;
  } else {
    return scalar_loop<integer_binary<K, T>, T, T>;
  }
}

template <class T, size_t... K>
BlockKernel find_kernel(F::Kind kind, std::index_sequence<K...> /*kinds*/) {
  static constexpr BlockKernel table[] = {kernel_of<T, static_cast<F::Kind>(K)>()...};
  return table[kind];
}

}  // namespace

BlockKernel scalar_kernel(Function::Kind kind, DType dtype) {
  constexpr std::make_index_sequence<F::select + 1> kinds;
  switch (dtype) {
    case DType::float64: return find_kernel<double>(kind, kinds);
    case DType::int64: return find_kernel<int64_t>(kind, kinds);
    case DType::uint64: return find_kernel<uint64_t>(kind, kinds);
    default: return nullptr;
  }
}

}  // namespace forerun::kernels
