// Seeded tensors, and comparisons with references in double precision.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <string>
#include <vector>

#include "forerun/tensor.h"

namespace forerun::testing {

// The same numbers on every machine.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  double uniform(double low, double high);
  int64_t integer(int64_t lowest, int64_t highest);
  bool chance(double probability = 0.5) { return uniform(0, 1) < probability; }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[integer(0, std::ssize(choices) - 1)];
  }
  // Uniform in [low, high]. Integer and boolean tensors get whole numbers.
  Tensor tensor(const Shape& shape, DType dtype = DType::float32, double low = -1, double high = 1);

 private:
  uint64_t state_;
};

// The elements in row-major order.
std::vector<double> doubles(const Tensor& tensor);
Tensor from_doubles(DType dtype, const Shape& shape, const std::vector<double>& values);

// Calls visit(index) on every index of a shape, in row-major order.
void for_each_index(const Shape& shape, const std::function<void(const Shape&)>& visit);
// The place of an index in row-major order.
int64_t flat_index(const Shape& shape, const Shape& index);

// Whether no element is further off than `tolerance` times the largest finite magnitude expected.
// NaN and infinities must match.
::testing::AssertionResult is_close(const Tensor& got, const std::vector<double>& expected,
                                    double tolerance = 1e-5);
::testing::AssertionResult same_bits(const Tensor& a, const Tensor& b);

// The message of the `Error` that `action` throws, or "no error".
std::string error_of(const std::function<void()>& action);

}  // namespace forerun::testing
