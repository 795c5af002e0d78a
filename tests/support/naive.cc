#include "support/naive.h"

#include <cmath>

#include "core/visit_dtype.h"
#include "support/tensors.h"

namespace forerun::testing {
namespace {

using F = Function;

double between(double x, double low, double high) { return x < low ? low : x > high ? high : x; }

double unary(const Function& function, double x) {
  const double alpha = function.alpha, beta = function.beta;
  switch (function.kind) {
    case F::negate: return -x;
    case F::abs: return std::fabs(x);
    case F::sign: return x > 0 ? 1 : x < 0 ? -1 : x;
    case F::clamp: return between(x, alpha, beta);
    case F::floor: return std::floor(x);
    case F::ceil: return std::ceil(x);
    case F::round: return std::rint(x);
    case F::sqrt: return std::sqrt(x);
    case F::rsqrt: return 1 / std::sqrt(x);
    case F::exp: return std::exp(x);
    case F::expm1: return std::expm1(x);
    case F::log: return std::log(x);
    case F::log1p: return std::log1p(x);
    case F::sin: return std::sin(x);
    case F::cos: return std::cos(x);
    case F::tan: return std::tan(x);
    case F::asin: return std::asin(x);
    case F::acos: return std::acos(x);
    case F::atan: return std::atan(x);
    case F::sinh: return std::sinh(x);
    case F::cosh: return std::cosh(x);
    case F::tanh: return std::tanh(x);
    case F::asinh: return std::asinh(x);
    case F::acosh: return std::acosh(x);
    case F::atanh: return std::atanh(x);
    case F::erf: return std::erf(x);
    case F::sigmoid: return 1 / (1 + std::exp(-x));
    case F::softplus: return x > 100 ? x : std::log1p(std::exp(x));
    case F::softsign: return x / (1 + std::fabs(x));
    case F::swish: return x / (1 + std::exp(-x));
    case F::gelu: return x * (1 + std::erf(x / std::sqrt(2))) / 2;
    case F::gelu_tanh:
      return x * (1 + std::tanh(std::sqrt(2 / M_PI) * (x + 0.044715 * std::pow(x, 3)))) / 2;
    case F::leaky_relu: return x >= 0 ? x : alpha * x;
    case F::elu: return x >= 0 ? x : alpha * std::expm1(x);
    case F::hard_sigmoid: return between(alpha * x + beta, 0, 1);
    case F::hard_swish: return x * between(x + 3, 0, 6) / 6;
    default: return x;
  }
}

double binary(F::Kind kind, bool whole, double a, double b) {
  if (whole && b == 0 && kind >= F::divide && kind <= F::modulo) return 0;
  switch (kind) {
    case F::add: return a + b;
    case F::subtract: return a - b;
    case F::multiply: return a * b;
    case F::divide: return whole ? std::trunc(a / b) : a / b;
    case F::floor_divide: return std::floor(a / b);
    case F::remainder: return std::fmod(a, b);
    case F::modulo: return a - b * std::floor(a / b);
    case F::power: return whole && a == 0 && b < 0 ? 0 : std::pow(a, b);
    case F::minimum: return a < b || std::isnan(a) ? a : b;
    case F::maximum: return a > b || std::isnan(a) ? a : b;
    case F::prelu: return a >= 0 ? a : a * b;
    case F::atan2: return std::atan2(a, b);
    case F::bit_and: return static_cast<int>(a) & static_cast<int>(b);
    case F::bit_or: return static_cast<int>(a) | static_cast<int>(b);
    case F::bit_xor: return static_cast<int>(a) ^ static_cast<int>(b);
    case F::shift_left: return b < 0 ? 0 : a * std::exp2(b);
    case F::shift_right: return std::floor(a / std::exp2(b < 0 ? 64 : b));
    case F::equal: return a == b ? 1 : 0;
    case F::not_equal: return a != b ? 1 : 0;
    case F::less: return a < b ? 1 : 0;
    default: return a <= b ? 1 : 0;
  }
}

}  // namespace

double tolerance_for(DType dtype) {
  if (dtype == DType::float16) return 2e-3;
  return dtype == DType::float32 ? 2e-6 : dtype == DType::float64 ? 1e-13 : 0;
}

double stored_as(DType dtype, double value) {
  return visit_dtype(dtype, [&]<class T>(T) -> double {
    if constexpr (is_integer(dtype_of<T>)) {
      if (value < 0x1p63) return static_cast<T>(static_cast<int64_t>(value));
    }
    return static_cast<T>(value);
  });
}

double naive(const Function& function, DType dtype, const std::vector<double>& operands) {
  if (function.kind == F::select) return operands[operands[0] != 0 ? 1 : 2];
  if (function.arity() == 1) return unary(function, operands[0]);
  return binary(function.kind, !is_float(dtype), operands[0], operands[1]);
}

double naive(Reduction reduction, const std::vector<double>& line) {
  F::Kind kind = F::add;
  double total = 0;
  if (reduction == Reduction::product) kind = F::multiply, total = 1;
  if (reduction == Reduction::min) kind = F::minimum, total = HUGE_VAL;
  if (reduction == Reduction::max) kind = F::maximum, total = -HUGE_VAL;
  for (const double value : line) total = binary(kind, false, total, value);
  return reduction == Reduction::mean ? total / static_cast<double>(line.size()) : total;
}

double element(const Tensor& tensor, const Shape& index) {
  const int64_t* extents = tensor.shape().end();
  const int64_t* strides = tensor.strides().end();
  const int64_t* places = index.end();
  int64_t offset = 0;
  for (int back = tensor.rank(); back > 0; --back) {
    if (extents[-back] != 1) offset += places[-back] * strides[-back];
  }
  return visit_dtype(tensor.dtype(), [&]<class T>(T) -> double {
    return static_cast<const T*>(tensor.data())[offset];
  });
}

std::vector<double> tabulate(const Shape& shape,
                             const std::function<double(const Shape&)>& function) {
  std::vector<double> values;
  for_each_index(shape, [&](const Shape& index) { values.push_back(function(index)); });
  return values;
}

std::vector<double> line_through(const Tensor& tensor, const Shape& index, unsigned mask) {
  return tabulate(reduced_shape(tensor.shape(), ~mask), [&](Shape at) {
    for (int axis = 0; axis < at.rank(); ++axis) {
      if ((mask >> axis & 1) == 0) at[axis] = index[axis];
    }
    return element(tensor, at);
  });
}

Shape reduced_shape(Shape shape, unsigned mask) {
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if ((mask >> axis & 1) != 0) shape[axis] = 1;
  }
  return shape;
}

double naive_arg_reduce(const std::vector<double>& line, bool largest, bool last_of_equals) {
  const double extreme = naive(largest ? Reduction::max : Reduction::min, line);
  double found = -1;
  for (size_t i = 0; i < line.size() && (found < 0 || last_of_equals); ++i) {
    if (line[i] == extreme || std::isnan(line[i])) found = static_cast<double>(i);
  }
  return found;
}

std::vector<double> naive_softmax(const Tensor& x, int axis, bool logarithm) {
  std::vector<double> result(x.count());
  for_each_index(reduced_shape(x.shape(), 1U << axis), [&](Shape index) {
    const std::vector<double> line = line_through(x, index, 1U << axis);
    const double peak = naive(Reduction::max, line);
    double sum = 0;
    for (const double value : line) sum += std::exp(value - peak);
    for (const double value : line) {
      const double share = value - peak - std::log(sum);
      result[flat_index(x.shape(), index)] = logarithm ? share : std::exp(share);
      ++index[axis];
    }
  });
  return result;
}

}  // namespace forerun::testing
