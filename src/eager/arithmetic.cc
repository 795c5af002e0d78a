#include "forerun/tensor/arithmetic.h"

#include "core/tensor/operands.h"
#include "eager/evaluate.h"

namespace forerun {
namespace {

using eager::evaluate;
using F = Function;
using Argument = const TensorOrScalar&;

Tensor map(const Function& function, const Tensor& x) { return evaluate({{function}}, {x}); }
Tensor map(F::Kind kind, Argument a, Argument b) { return evaluate({{{kind}, {0, 1}}}, {a, b}); }
void map(F::Kind kind, Argument a, Argument b, const Tensor& out) {
  evaluate({{{kind}, {0, 1}}}, {a, b}, out);
}

bool is_scalar_zero(Argument x) { return x.tensor() == nullptr && x.number() == 0; }

void check_division(Argument a, Argument b) {
  if (!is_scalar_zero(b)) return;
  misuse("the shape {} is divided by the scalar zero", a.tensor() ? a.tensor()->shape() : Shape());
}

// Of the arguments (a, beta, b).
constexpr eager::Terms scaled_sum = {{{F::multiply}, {1, 2}}, {{F::add}, {0, 3}}};

}  // namespace

Tensor operator+(Argument a, Argument b) { return map(F::add, a, b); }
Tensor operator-(Argument a, Argument b) { return map(F::subtract, a, b); }
Tensor operator*(Argument a, Argument b) { return map(F::multiply, a, b); }
Tensor operator/(Argument a, Argument b) {
  check_division(a, b);
  return map(F::divide, a, b);
}
Tensor operator-(const Tensor& x) { return map({F::negate}, x); }
Tensor pow(Argument base, Argument exponent) { return map(F::power, base, exponent); }

void add(Argument a, Argument b, const Tensor& out) { map(F::add, a, b, out); }
void subtract(Argument a, Argument b, const Tensor& out) { map(F::subtract, a, b, out); }
void multiply(Argument a, Argument b, const Tensor& out) { map(F::multiply, a, b, out); }
void divide(Argument a, Argument b, const Tensor& out) {
  check_division(a, b);
  map(F::divide, a, b, out);
}
void pow(Argument base, Argument exponent, const Tensor& out) {
  map(F::power, base, exponent, out);
}

Tensor& Tensor::fill(Argument source) {
  eager::assign(source, *this);
  return *this;
}
Tensor& Tensor::operator+=(Argument other) {
  add(*this, other, *this);
  return *this;
}
Tensor& Tensor::operator-=(Argument other) {
  subtract(*this, other, *this);
  return *this;
}
Tensor& Tensor::operator*=(Argument other) {
  multiply(*this, other, *this);
  return *this;
}
Tensor& Tensor::operator/=(Argument other) {
  divide(*this, other, *this);
  return *this;
}

Tensor add_scaled(Argument a, Argument beta, Argument b) {
  return evaluate(scaled_sum, {a, beta, b});
}
void add_scaled(Argument a, Argument beta, Argument b, const Tensor& out) {
  evaluate(scaled_sum, {a, beta, b}, out);
}

void multiply_add(Argument a, Argument b, const Tensor& out, Argument beta) {
  check_output(out, eager::common_shape({a, b}));
  if (is_scalar_zero(beta)) return multiply(a, b, out);
  evaluate({{{F::multiply}, {2, 3}}, {{F::multiply}, {0, 1}}, {{F::add}, {4, 5}}},
           {a, b, out, beta}, out);
}

Tensor operator==(Argument a, Argument b) { return map(F::equal, a, b); }
Tensor operator!=(Argument a, Argument b) { return map(F::not_equal, a, b); }
Tensor operator<(Argument a, Argument b) { return map(F::less, a, b); }
Tensor operator<=(Argument a, Argument b) { return map(F::less_equal, a, b); }
// The arguments stay in their order, as the first gives the layout.
Tensor operator>(Argument a, Argument b) { return evaluate({{{F::less}, {1, 0}}}, {a, b}); }
Tensor operator>=(Argument a, Argument b) { return evaluate({{{F::less_equal}, {1, 0}}}, {a, b}); }
Tensor operator&(Argument a, Argument b) { return map(F::bit_and, a, b); }
Tensor operator|(Argument a, Argument b) { return map(F::bit_or, a, b); }
Tensor operator!(const Tensor& x) { return x == false; }

Tensor where(const Tensor& condition, Argument a, Argument b) {
  return evaluate({{{F::select}, {0, 1, 2}}}, {condition, a, b});
}
Tensor minimum(Argument a, Argument b) { return map(F::minimum, a, b); }
Tensor maximum(Argument a, Argument b) { return map(F::maximum, a, b); }

Tensor clamp(const Tensor& x, Argument low, Argument high) {
  if (x.dtype() == DType::float32 && low.tensor() == nullptr && high.tensor() == nullptr &&
      low.number() <= high.number()) {
    return map({F::clamp, static_cast<float>(low.number()), static_cast<float>(high.number())}, x);
  }
  return evaluate({{{F::maximum}, {0, 1}}, {{F::minimum}, {3, 2}}}, {x, low, high});
}

Tensor abs(const Tensor& x) { return map({F::abs}, x); }
Tensor sign(const Tensor& x) { return map({F::sign}, x); }
Tensor floor(const Tensor& x) { return map({F::floor}, x); }
Tensor ceil(const Tensor& x) { return map({F::ceil}, x); }
Tensor round(const Tensor& x) { return map({F::round}, x); }
Tensor relu(const Tensor& x) { return map(F::relu(), x); }
Tensor sqrt(const Tensor& x) { return map({F::sqrt}, x); }
Tensor rsqrt(const Tensor& x) { return map({F::rsqrt}, x); }
Tensor exp(const Tensor& x) { return map({F::exp}, x); }
Tensor log(const Tensor& x) { return map({F::log}, x); }
Tensor sin(const Tensor& x) { return map({F::sin}, x); }
Tensor cos(const Tensor& x) { return map({F::cos}, x); }
Tensor tan(const Tensor& x) { return map({F::tan}, x); }
Tensor tanh(const Tensor& x) { return map({F::tanh}, x); }
Tensor erf(const Tensor& x) { return map({F::erf}, x); }
Tensor sigmoid(const Tensor& x) { return map({F::sigmoid}, x); }

}  // namespace forerun
