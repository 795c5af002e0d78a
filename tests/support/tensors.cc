#include "support/tensors.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/visit_dtype.h"
#include "forerun/error.h"

namespace forerun::testing {

double Random::uniform(double low, double high) {
  // SplitMix64.
  uint64_t bits = state_ += 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return low + (high - low) * static_cast<double>((bits ^ (bits >> 31)) >> 11) * 0x1p-53;
}

int64_t Random::integer(int64_t lowest, int64_t highest) {
  return lowest + static_cast<int64_t>(uniform(0, static_cast<double>(highest - lowest + 1)));
}

Tensor Random::tensor(const Shape& shape, DType dtype, double low, double high) {
  if (is_unsigned(dtype) || dtype == DType::boolean) low = std::max(low, 0.0);
  std::vector<double> values(shape.count());
  for (double& value : values) {
    value = is_float(dtype) ? uniform(low, high) : std::floor(uniform(low, high + 1));
  }
  return from_doubles(dtype, shape, values);
}

std::vector<double> doubles(const Tensor& tensor) {
  const Tensor dense = tensor.contiguous();
  return visit_dtype(dense.dtype(), [&]<class T>(T) {
    return std::vector<double>(dense.values<T>().begin(), dense.values<T>().end());
  });
}

Tensor from_doubles(DType dtype, const Shape& shape, const std::vector<double>& values) {
  Tensor tensor(dtype, shape);
  EXPECT_EQ(tensor.count(), std::ssize(values));
  visit_dtype(dtype, [&]<class T>(T) {
    std::transform(values.begin(), values.end(), tensor.values<T>().data(),
                   [](double value) { return static_cast<T>(value); });
  });
  return tensor;
}

void for_each_index(const Shape& shape, const std::function<void(const Shape&)>& visit) {
  Shape index = Shape::filled(shape.rank(), 0);
  for (int64_t left = shape.count(); left > 0; --left) {
    visit(index);
    for (int axis = shape.rank() - 1; axis >= 0 && ++index[axis] == shape[axis]; --axis) {
      index[axis] = 0;
    }
  }
}

int64_t flat_index(const Shape& shape, const Shape& index) {
  int64_t place = 0;
  for (int axis = 0; axis < shape.rank(); ++axis) place = place * shape[axis] + index[axis];
  return place;
}

::testing::AssertionResult is_close(const Tensor& got, const std::vector<double>& expected,
                                    double tolerance) {
  const std::vector<double> values = doubles(got);
  if (values.size() != expected.size()) {
    return ::testing::AssertionFailure() << "the shape is " << to_string(got.shape())
                                         << ", expected " << expected.size() << " elements";
  }
  double largest = 0;
  for (const double value : expected) {
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] == expected[i] || (std::isnan(values[i]) && std::isnan(expected[i])) ||
        std::abs(values[i] - expected[i]) <= tolerance * largest) {
      continue;
    }
    return ::testing::AssertionFailure() << "element " << i << " of " << to_string(got.shape())
                                         << " is " << values[i] << ", expected " << expected[i];
  }
  return ::testing::AssertionSuccess();
}

::testing::AssertionResult same_bits(const Tensor& a, const Tensor& b) {
  if (a.dtype() == b.dtype() && a.shape() == b.shape() &&
      std::memcmp(a.contiguous().data(), b.contiguous().data(), a.byte_count()) == 0) {
    return ::testing::AssertionSuccess();
  }
  return ::testing::AssertionFailure()
         << "tensors of " << to_string(a.shape()) << " and " << to_string(b.shape()) << " differ";
}

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace forerun::testing
