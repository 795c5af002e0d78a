#include "core/numbers.h"

#include <cmath>
#include <limits>

#include "core/fail.h"
#include "core/visit_dtype.h"

namespace forerun {
namespace {

template <class To, class From>
To convert(From value) {
  if constexpr (is_integer(dtype_of<To>) && is_float(dtype_of<From>)) {
    using Limits = std::numeric_limits<To>;
    const double number = value;
    if (std::isnan(number)) return 0;
    if (number <= static_cast<double>(Limits::min())) return Limits::min();
    if (number >= static_cast<double>(Limits::max())) return Limits::max();
  }
  return static_cast<To>(value);
}

template <class To>
std::vector<To> elements(const Tensor& tensor) {
  std::vector<To> result(tensor.count());
  visit_dtype(tensor.dtype(), [&]<class T>(T) {
    const std::span<const T> values = tensor.values<T>();
    for (size_t i = 0; i < values.size(); ++i) result[i] = convert<To>(values[i]);
  });
  return result;
}

template <class To>
To only_element(const Tensor& tensor) {
  if (tensor.count() != 1) invalid("expected one number, found the shape {}", tensor.shape());
  return visit_dtype(tensor.dtype(),
                     [&]<class T>(T) { return convert<To>(tensor.values<T>()[0]); });
}

}  // namespace

Ints to_integers(const Tensor& tensor) { return elements<int64_t>(tensor); }
std::vector<float> to_floats(const Tensor& tensor) { return elements<float>(tensor); }
double to_number(const Tensor& tensor) { return only_element<double>(tensor); }
int64_t to_integer(const Tensor& tensor) { return only_element<int64_t>(tensor); }

Tensor scalar_tensor(DType dtype, double value) {
  return visit_dtype(dtype, [&]<class T>(T) { return Tensor::of<T>({}, {convert<T>(value)}); });
}

Tensor integer_tensor(std::span<const int64_t> values) {
  return Tensor::of({std::ssize(values)}, values);
}

}  // namespace forerun
