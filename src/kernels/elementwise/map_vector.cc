// The SIMD block kernels of the element-wise functions: nearly all on float32, and the simple ones
// on the other types.
#include <cmath>

#include "kernels/elementwise/activation.h"
#include "kernels/elementwise/block.h"

#define HWY_TARGET_INCLUDE "kernels/elementwise/map_vector.cc"
#include <hwy/foreach_target.h>
#include "kernels/elementwise/block-inl.h"
#include "kernels/vector_math-inl.h"

#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE {
namespace {

using F = Function;

template <class T>
using VectorOf = hn::Vec<hn::ScalableTag<T>>;
// As many booleans as a vector of T has lanes.
template <class T>
using Booleans = hn::Rebind<uint8_t, hn::ScalableTag<T>>;

// `result`, with the lanes that are not `valid` computed anew by the C library.
HWY_NOINLINE Vector mend(Vector result, hn::Mask<Floats> valid, Function::Kind kind, Vector a,
                         Vector b) {
  constexpr DType wide = DType::float64;
  HWY_ALIGN float results[lanes], firsts[lanes], seconds[lanes], flags[lanes];
  store(result, results);
  store(a, firsts);
  store(b, seconds);
  store(hn::IfThenElseZero(valid, splat(1)), flags);
  for (int64_t lane = 0; lane < lanes; ++lane) {
    if (flags[lane] != 0) continue;
    double numbers[] = {firsts[lane], seconds[lane]};
    auto* bytes = reinterpret_cast<std::byte*>(numbers);
    scalar_kernel(kind, wide)({{{{bytes}, {bytes + size_of(wide)}}}, bytes, 0, 1, 1});
    results[lane] = static_cast<float>(numbers[0]);
  }
  return load(results);
}

// `result` holds for an operand strictly between `low` and `high`.
HWY_INLINE Vector within(float low, float high, Function::Kind kind, Vector x, Vector result) {
  const auto valid = hn::And(x > splat(low), x < splat(high));
  return HWY_LIKELY(hn::AllTrue(floats, valid)) ? result : mend(result, valid, kind, x, x);
}

// With |x| = 2^e m, |x|^y = 2^k exp((y e - k) ln 2 + y ln m) for the whole number k nearest to y e.
// Both y e - k and k are exact, so the error grows with y ln m alone.
HWY_INLINE Vector raise(Vector x, Vector y) {
  using math_detail::bits;
  const Vector size = hn::Abs(x);
  const math_detail::Logarithm logarithm = math_detail::split_logarithm(size);
  const Vector y_high = hn::And(y, hn::BitCast(floats, hn::Set(bits, -4096)));
  const Vector k = hn::Round(y_high * logarithm.exponent);
  const Vector fraction = hn::MulAdd(y - y_high, logarithm.exponent,  //
                                     hn::MulSub(y_high, logarithm.exponent, k));
  const Vector rest = hn::MulAdd(fraction, splat(0.693147181F), y * logarithm.rest);
  const Vector magnitude = exp(rest) * math_detail::power_of_two(k + splat(math_detail::rounder));
  const auto odd = hn::Round(y * splat(0.5F)) * splat(2) != y;
  const Vector result = hn::IfThenElse(hn::And(odd, x < splat(0)), hn::Neg(magnitude), magnitude);

  const auto normal =
      hn::And(size >= splat(std::numeric_limits<float>::min()), size < splat(infinity));
  const auto real = hn::Or(x > splat(0), hn::Round(y) == y);
  const auto moderate = hn::And(hn::Abs(k) < splat(120), hn::Abs(rest) < splat(2.5F));
  const auto valid = hn::And(hn::And(normal, real), moderate);
  return HWY_LIKELY(hn::AllTrue(floats, valid)) ? result : mend(result, valid, F::power, x, y);
}

// a - trunc(a / b) b is exact with a fused multiply-add, unless the quotient is huge or has rounded
// up to a whole number. The result shows whether it has.
template <Function::Kind K>
HWY_INLINE Vector leftover(Vector a, Vector b) {
  const Vector quotient = hn::Trunc(a / b);
  const Vector rest = hn::NegMulAdd(quotient, b, a);
  const auto valid =
      hn::And(hn::Abs(rest) < hn::Abs(b), hn::Or(rest == splat(0), hn::CopySign(rest, a) == rest));
  const auto opposes = hn::And(rest != splat(0), hn::CopySign(rest, b) != rest);
  const Vector result =
      K == F::remainder ? hn::CopySign(rest, a) : hn::IfThenElse(opposes, rest + b, rest);
  return HWY_LIKELY(hn::AllTrue(floats, valid)) ? result : mend(result, valid, K, a, b);
}

// The quotient of two 32-bit integers has the right whole part in double precision.
using HalfIntegers = hn::Rebind<int32_t, hn::ScalableTag<double>>;
HWY_INLINE VectorOf<int32_t> quotient(VectorOf<int32_t> a, VectorOf<int32_t> b) {
  constexpr hn::ScalableTag<int32_t> tag;
  const auto divide = [](hn::Vec<HalfIntegers> x, hn::Vec<HalfIntegers> y) HWY_ATTR {
    constexpr hn::ScalableTag<double> doubles;
    return hn::DemoteTo(HalfIntegers(), hn::PromoteTo(doubles, x) / hn::PromoteTo(doubles, y));
  };
  const auto whole =
      hn::Combine(tag, divide(hn::UpperHalf(HalfIntegers(), a), hn::UpperHalf(HalfIntegers(), b)),
                  divide(hn::LowerHalf(a), hn::LowerHalf(b)));
  return hn::IfThenZeroElse(b == hn::Zero(tag),
                            hn::IfThenElse(b == hn::Set(tag, -1), hn::Neg(a), whole));
}

template <Function::Kind K, class T>
HWY_INLINE VectorOf<T> signed_unary(Function /*function*/, VectorOf<T> x) {
  return K == F::negate ? hn::Neg(x) : hn::Abs(x);
}

template <Function::Kind K>
HWY_INLINE Vector unary(Function function, Vector x) {
  constexpr float periods = 39'000;  // The reach of Highway's sine and cosine.
  const Vector zero = splat(0);
  const Vector one = splat(1);
  if constexpr (K == F::identity) return x;
  if constexpr (K == F::negate) return hn::Neg(x);
  if constexpr (K == F::abs) return hn::Abs(x);
  if constexpr (K == F::sign)
    return hn::IfThenElse(hn::Abs(x) > zero, hn::CopySignToAbs(one, x), x);
  if constexpr (K == F::clamp) return clamp(x, function.alpha, function.beta);
  if constexpr (K == F::floor) return hn::Floor(x);
  if constexpr (K == F::ceil) return hn::Ceil(x);
  if constexpr (K == F::round) return hn::Round(x);
  if constexpr (K == F::sqrt) return hn::Sqrt(x);
  if constexpr (K == F::rsqrt) return one / hn::Sqrt(x);
  if constexpr (K == F::exp) return exp(x);
  if constexpr (K == F::expm1) return expm1(x);
  if constexpr (K == F::log) return log(x);
  if constexpr (K == F::log1p) return log1p(x);
  if constexpr (K == F::sin) return within(-periods, periods, K, x, hn::Sin(floats, x));
  if constexpr (K == F::cos) return within(-periods, periods, K, x, hn::Cos(floats, x));
  if constexpr (K == F::tan) {
    return within(-100, 100, K, x, hn::Sin(floats, x) / hn::Cos(floats, x));
  }
  if constexpr (K == F::asin) return within(-1, 1, K, x, hn::Asin(floats, x));
  if constexpr (K == F::acos) return within(-1, 1, K, x, hn::Acos(floats, x));
  if constexpr (K == F::atan) return within(-infinity, infinity, K, x, hn::Atan(floats, x));
  if constexpr (K == F::sinh) {
    const Vector grown = math_detail::bounded_expm1(hn::Abs(x));
    return within(-87, 87, K, x, hn::CopySign(splat(0.5F) * (grown + grown / (grown + one)), x));
  }
  if constexpr (K == F::cosh) {
    const Vector grown = exp(hn::Abs(x));
    return within(-87, 87, K, x, splat(0.5F) * (grown + one / grown));
  }
  if constexpr (K == F::tanh) return tanh(x);
  if constexpr (K == F::asinh) {
    const Vector excess = x * x / (one + hn::Sqrt(hn::MulAdd(x, x, one)));
    return within(-1e18F, 1e18F, K, x, hn::CopySign(log1p(hn::Abs(x) + excess), x));
  }
  if constexpr (K == F::acosh) {
    return within(1, 1e18F, K, x, log1p(x - one + hn::Sqrt((x - one) * (x + one))));
  }
  if constexpr (K == F::atanh) {
    const Vector size = hn::Abs(x);
    return within(-1, 1, K, x, hn::CopySign(splat(0.5F) * log1p((size + size) / (one - size)), x));
  }
  if constexpr (K == F::erf) return erf(x);
  if constexpr (K == F::sigmoid) return sigmoid(x);
  if constexpr (K == F::softplus) return softplus(x);
  if constexpr (K == F::softsign) return x / (one + hn::Abs(x));
  if constexpr (K == F::swish) return swish(x);
  if constexpr (K == F::gelu) return gelu(x);
  if constexpr (K == F::gelu_tanh) return gelu_tanh(x);
  if constexpr (K == F::leaky_relu) return hn::IfThenElse(x < zero, x * splat(function.alpha), x);
  if constexpr (K == F::elu) return elu(x, function.alpha);
  if constexpr (K == F::hard_sigmoid) {
    return hard_sigmoid(x, function.alpha, function.beta);
  }
  if constexpr (K == F::hard_swish) return x * hard_sigmoid(x, 1.0F / 6, 0.5F);
}

template <Function::Kind K, class T>
HWY_INLINE VectorOf<T> binary(Function /*function*/, VectorOf<T> a, VectorOf<T> b) {
  if constexpr (K == F::add) return a + b;
  if constexpr (K == F::subtract) return a - b;
  if constexpr (K == F::multiply) return a * b;
  if constexpr (K == F::divide && std::is_floating_point_v<T>) return a / b;
  if constexpr (K == F::divide && std::is_integral_v<T>) return quotient(a, b);
  if constexpr (K == F::remainder || K == F::modulo) return leftover<K>(a, b);
  if constexpr (K == F::floor_divide) return hn::Floor(a / b);
  if constexpr (K == F::power) return raise(a, b);
  if constexpr (K == F::prelu) return hn::IfThenElse(a < splat(0), a * b, a);
  if constexpr (K == F::bit_and) return hn::And(a, b);
  if constexpr (K == F::bit_or) return hn::Or(a, b);
  if constexpr (K == F::bit_xor) return hn::Xor(a, b);
  if constexpr (std::is_same_v<T, float>) {
    if constexpr (K == F::minimum) return smaller(a, b);
    if constexpr (K == F::maximum) return larger(a, b);
  } else {
    if constexpr (K == F::minimum) return hn::Min(a, b);
    if constexpr (K == F::maximum) return hn::Max(a, b);
  }
}

template <Function::Kind K, class T>
HWY_INLINE hn::Mask<hn::ScalableTag<T>> holds(VectorOf<T> a, VectorOf<T> b) {
  if constexpr (K == F::equal) return a == b;
  if constexpr (K == F::not_equal) return hn::Not(a == b);
  if constexpr (K == F::less) return a < b;
  if constexpr (K == F::less_equal && std::is_floating_point_v<T>) return a <= b;
  if constexpr (K == F::less_equal && std::is_integral_v<T>) return hn::Not(b < a);
}

template <Function::Kind K, class T>
HWY_INLINE auto compare(Function /*function*/, VectorOf<T> a, VectorOf<T> b) {
  return to_booleans(hn::ScalableTag<T>(), holds<K, T>(a, b));
}

template <class T>
HWY_INLINE VectorOf<T> choose(Function /*function*/, hn::Vec<Booleans<T>> condition, VectorOf<T> a,
                              VectorOf<T> b) {
  constexpr hn::ScalableTag<T> tag;
  if constexpr (sizeof(T) == 1) {
    return hn::IfThenElse(condition == hn::Zero(tag), b, a);
  } else if constexpr (sizeof(T) == 8) {
    const auto words = hn::PromoteTo(hn::Rebind<uint32_t, decltype(tag)>(), condition);
    return hn::IfThenElse(hn::PromoteTo(tag, words) == hn::Zero(tag), b, a);
  } else {
    return hn::IfThenElse(hn::PromoteTo(tag, condition) == hn::Zero(tag), b, a);
  }
}

HWY_INLINE Vector multiply_add(Function bounds, Vector a, Vector b, Vector c) {
  return clamp(hn::MulAdd(a, b, c), bounds.alpha, bounds.beta);
}

template <int Exponent>
HWY_INLINE Vector whole_power(Function /*function*/, Vector x) {
  return Exponent == 2 ? x * x : x * x * x;
}

// The usual constant exponents have exact and quicker forms.
void power_block(const Block& block) {
  const Block::Source& exponent = block.sources[1];
  if (exponent.repeats && exponent.row_bytes == 0) {
    const float y = *reinterpret_cast<const float*>(exponent.data);
    if (y == 0.5F) return map_block<unary<F::sqrt>, float, float>(block);
    if (y == 1) return map_block<unary<F::identity>, float, float>(block);
    if (y == 2) return map_block<whole_power<2>, float, float>(block);
    if (y == 3) return map_block<whole_power<3>, float, float>(block);
  }
  map_block<binary<F::power, float>, float, float, float>(block);
}

// Whether `binary` has a form for the type.
template <class T>
constexpr bool has_binary(Function::Kind kind) {
  constexpr bool single = std::is_same_v<T, float>;
  switch (kind) {
    case F::add:
    case F::subtract: return true;
    case F::multiply: return sizeof(T) > 1;
    case F::divide: return std::is_floating_point_v<T> || std::is_same_v<T, int32_t>;
    case F::minimum:
    case F::maximum: return !std::is_same_v<T, double>;
    case F::floor_divide:
    case F::prelu: return single;
    case F::remainder:
    case F::modulo: return single && HWY_TARGET != HWY_SSE4;
    case F::bit_and:
    case F::bit_or:
    case F::bit_xor: return std::is_integral_v<T>;
    default: return false;
  }
}

template <class T, Function::Kind K>
constexpr BlockKernel kernel_of() {
  constexpr Function function{K};
  constexpr bool single = std::is_same_v<T, float>;
  // Where the sign makes no difference, the unsigned kernel serves both.
  constexpr bool own = std::is_floating_point_v<T> || K == F::divide || K == F::minimum ||
                       K == F::maximum || K == F::less || K == F::less_equal;
  using Bits = hwy::MakeUnsigned<T>;
  using Lane = std::conditional_t<own, T, Bits>;
  if constexpr (K == F::select) {
    return map_block<choose<Bits>, Bits, uint8_t, Bits, Bits>;
  } else if constexpr (function.compares()) {
    return map_block<compare<K, Lane>, uint8_t, Lane, Lane>;
  } else if constexpr (single && function.arity() == 1) {
    return map_block<unary<K>, T, T>;
  } else if constexpr (std::is_same_v<T, int32_t> && (K == F::negate || K == F::abs)) {
    return map_block<signed_unary<K, T>, T, T>;
  } else if constexpr (single && K == F::power) {
    return power_block;
  } else if constexpr (has_binary<T>(K)) {
    return map_block<binary<K, Lane>, Lane, Lane, Lane>;
  } else {
    return nullptr;
  }
}

template <class T, size_t... K>
constexpr auto make_table(std::index_sequence<K...> /*kinds*/) {
  return std::array{kernel_of<T, static_cast<Function::Kind>(K)>()...};
}

template <class T>
constexpr auto kernels_of = make_table<T>(std::make_index_sequence<Function::select + 1>());

BlockKernel find_kernel(Function::Kind kind, DType dtype) {
  switch (dtype) {
    case DType::float32: return kernels_of<float>[kind];
    case DType::float64: return kernels_of<double>[kind];
    case DType::int64: return kernels_of<int64_t>[kind];
    case DType::int16: return kernels_of<int16_t>[kind];
    case DType::int32: return kernels_of<int32_t>[kind];
    case DType::int8: return kernels_of<int8_t>[kind];
    case DType::uint8: return kernels_of<uint8_t>[kind];
    // A sum or a difference of bytes could be neither 0 nor 1.
    case DType::boolean: return kind < F::minimum ? nullptr : kernels_of<uint8_t>[kind];
    default: return nullptr;
  }
}

const BlockKernel* float_kernels() { return kernels_of<float>.data(); }

void multiply_add_block(const Block& block) {
  map_block<multiply_add, float, float, float, float>(block);
}

}  // namespace
}  // namespace forerun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace forerun::kernels {

BlockKernel vector_kernel(Function::Kind kind, DType dtype) {
  return FORERUN_DISPATCH(find_kernel)(kind, dtype);
}

BlockKernel multiply_add_kernel() { return FORERUN_DISPATCH(multiply_add_block); }

void activate(const Function& function, float* block, int64_t rows, int64_t columns,
              int64_t stride) {
  if (function.kind == Function::identity) return;
  static const BlockKernel* const table = FORERUN_DISPATCH(float_kernels)();
  if (stride == columns) columns *= std::exchange(rows, 1);
  auto* data = reinterpret_cast<std::byte*>(block);
  const int64_t row_bytes = stride * int64_t{sizeof(float)};
  Block work;
  work.sources[0] = {data, row_bytes, false};
  work.result = data;
  work.result_row_bytes = row_bytes;
  work.rows = rows;
  work.columns = columns;
  work.function = function;
  table[function.kind](work);
}

}  // namespace forerun::kernels
#endif
