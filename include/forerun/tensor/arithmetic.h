// Arithmetic on each element of tensors, with NumPy's broadcasting.
//
// Operands of different types meet in the smallest type that holds both, a float one if either is a
// float. A scalar takes the type of the tensors, unless it is a float and they are not, which gives
// float32. A result has the layout of its first operand of rank 4.
//
// `out` is written to, and must have the result's shape. It may overlap the operands.
#pragma once

#include <cstdint>
#include <type_traits>

#include "forerun/export.h"
#include "forerun/tensor.h"

namespace forerun {

// A parameter that takes either. It refers to a tensor and does not keep it alive.
class TensorOrScalar {
 public:
  TensorOrScalar(const Tensor& tensor)  // NOLINT(google-explicit-constructor)
      : tensor_(&tensor), dtype_(tensor.dtype()) {}

  template <Number T>
  TensorOrScalar(T number) {  // NOLINT(google-explicit-constructor)
    if constexpr (std::is_integral_v<T>) {
      dtype_ = std::is_signed_v<T> ? DType::int64 : DType::uint64;
      if (std::is_same_v<T, bool>) dtype_ = DType::boolean;
      bits_ = static_cast<uint64_t>(number);
    }
    number_ = static_cast<double>(number);
  }

  // Null in a scalar.
  const Tensor* tensor() const { return tensor_; }
  // That of a scalar is float64, int64, uint64 or bool.
  DType dtype() const { return dtype_; }
  // A scalar's value, and the exact bits of one that is not a float.
  double number() const { return number_; }
  uint64_t bits() const { return bits_; }

 private:
  const Tensor* tensor_ = nullptr;
  DType dtype_ = DType::float64;
  double number_ = 0;
  uint64_t bits_ = 0;
};

// Integers wrap. They divide towards zero, and give 0 where an element of the divisor is 0.
// Dividing by the scalar zero throws.
FORERUN_API Tensor operator+(const TensorOrScalar& a, const TensorOrScalar& b);
FORERUN_API Tensor operator-(const TensorOrScalar& a, const TensorOrScalar& b);
FORERUN_API Tensor operator*(const TensorOrScalar& a, const TensorOrScalar& b);
FORERUN_API Tensor operator/(const TensorOrScalar& a, const TensorOrScalar& b);
FORERUN_API Tensor operator-(const Tensor& x);
FORERUN_API Tensor pow(const TensorOrScalar& base, const TensorOrScalar& exponent);

FORERUN_API void add(const TensorOrScalar& a, const TensorOrScalar& b, const Tensor& out);
FORERUN_API void subtract(const TensorOrScalar& a, const TensorOrScalar& b, const Tensor& out);
FORERUN_API void multiply(const TensorOrScalar& a, const TensorOrScalar& b, const Tensor& out);
FORERUN_API void divide(const TensorOrScalar& a, const TensorOrScalar& b, const Tensor& out);
FORERUN_API void pow(const TensorOrScalar& base, const TensorOrScalar& exponent, const Tensor& out);

// a + beta * b, in one pass.
FORERUN_API Tensor add_scaled(const TensorOrScalar& a, const TensorOrScalar& beta,
                              const TensorOrScalar& b);
FORERUN_API void add_scaled(const TensorOrScalar& a, const TensorOrScalar& beta,
                            const TensorOrScalar& b, const Tensor& out);
// out = a * b + beta * out, in one pass. Where `beta` is the scalar zero, `out` is not read.
FORERUN_API void multiply_add(const TensorOrScalar& a, const TensorOrScalar& b, const Tensor& out,
                              const TensorOrScalar& beta = 1);

// These give a boolean for each element. `array_equal` compares whole tensors.
FORERUN_API Tensor operator==(const TensorOrScalar& a, const TensorOrScalar& b);
FORERUN_API Tensor operator!=(const TensorOrScalar& a, const TensorOrScalar& b);
FORERUN_API Tensor operator<(const TensorOrScalar& a, const TensorOrScalar& b);
FORERUN_API Tensor operator<=(const TensorOrScalar& a, const TensorOrScalar& b);
FORERUN_API Tensor operator>(const TensorOrScalar& a, const TensorOrScalar& b);
FORERUN_API Tensor operator>=(const TensorOrScalar& a, const TensorOrScalar& b);
// On booleans, and on the bits of integers.
FORERUN_API Tensor operator&(const TensorOrScalar& a, const TensorOrScalar& b);
FORERUN_API Tensor operator|(const TensorOrScalar& a, const TensorOrScalar& b);
FORERUN_API Tensor operator!(const Tensor& x);

// `a` where the condition is not zero, and `b` elsewhere.
FORERUN_API Tensor where(const Tensor& condition, const TensorOrScalar& a, const TensorOrScalar& b);
// These keep a NaN.
FORERUN_API Tensor minimum(const TensorOrScalar& a, const TensorOrScalar& b);
FORERUN_API Tensor maximum(const TensorOrScalar& a, const TensorOrScalar& b);
FORERUN_API Tensor clamp(const Tensor& x, const TensorOrScalar& low, const TensorOrScalar& high);

FORERUN_API Tensor abs(const Tensor& x);
FORERUN_API Tensor sign(const Tensor& x);
FORERUN_API Tensor floor(const Tensor& x);
FORERUN_API Tensor ceil(const Tensor& x);
FORERUN_API Tensor round(const Tensor& x);  // Ties go to even.
FORERUN_API Tensor relu(const Tensor& x);
// These give float32 for integers.
FORERUN_API Tensor sqrt(const Tensor& x);
FORERUN_API Tensor rsqrt(const Tensor& x);
FORERUN_API Tensor exp(const Tensor& x);
FORERUN_API Tensor log(const Tensor& x);
FORERUN_API Tensor sin(const Tensor& x);
FORERUN_API Tensor cos(const Tensor& x);
FORERUN_API Tensor tan(const Tensor& x);
FORERUN_API Tensor tanh(const Tensor& x);
FORERUN_API Tensor erf(const Tensor& x);
FORERUN_API Tensor sigmoid(const Tensor& x);

// `function` of each element, taken as a T: apply<float>(x, [](float v) { return v * v; }).
template <Element T, class Function>
Tensor apply(const Tensor& x, Function function) {
  using Result = std::decay_t<std::invoke_result_t<Function&, T>>;
  const Tensor dense = x.cast(dtype_of<T>).to(x.layout());
  Tensor result(dtype_of<Result>, x.shape(), x.layout());
  const auto* from = static_cast<const T*>(dense.data());
  auto* to = static_cast<Result*>(result.data());
  for (int64_t i = 0, count = x.count(); i < count; ++i) to[i] = function(from[i]);
  return result;
}

}  // namespace forerun
