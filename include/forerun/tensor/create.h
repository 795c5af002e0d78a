// Makes tensors from lists, values, ranges and seeds.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <vector>

#include "forerun/export.h"
#include "forerun/tensor.h"
#include "forerun/tensor/arithmetic.h"

namespace forerun {

// Throws unless two rows of a nested list have the same shape.
FORERUN_API void check_row_shape(const Shape& first, const Shape& other);

// A number, or a braced list of nested lists that all have one shape.
template <Element T>
struct NestedList {
  NestedList(T number) {  // NOLINT(google-explicit-constructor)
    const auto* first = reinterpret_cast<const std::byte*>(&number);
    bytes.assign(first, first + sizeof number);
  }
  NestedList(std::initializer_list<NestedList> rows) {
    if (rows.size() > 0) shape = rows.begin()->shape;
    for (const NestedList& row : rows) {
      check_row_shape(shape, row.shape);
      bytes.insert(bytes.end(), row.bytes.begin(), row.bytes.end());
    }
    shape.insert(0, static_cast<int64_t>(rows.size()));
  }

  Shape shape;
  std::vector<std::byte> bytes;
};

// from_list<float>({{1, 2, 3}, {4, 5, 6}})
template <Element T>
Tensor from_list(const NestedList<T>& list, Layout layout = Layout::nchw) {
  return Tensor::copy_of(dtype_of<T>, list.shape, list.bytes).to(layout);
}

FORERUN_API Tensor full(const Shape& shape, const TensorOrScalar& value,
                        DType dtype = DType::float32, Layout layout = Layout::nchw);
inline Tensor zeros(const Shape& shape, DType dtype = DType::float32,
                    Layout layout = Layout::nchw) {
  return full(shape, 0, dtype, layout);
}
inline Tensor ones(const Shape& shape, DType dtype = DType::float32, Layout layout = Layout::nchw) {
  return full(shape, 1, dtype, layout);
}
// start, start + step, ... up to but not including `stop`.
FORERUN_API Tensor arange(double start, double stop, double step = 1, DType dtype = DType::float32);

// The rest make floats. An element depends on the seed and on its index, and not on the layout.
FORERUN_API Tensor uniform(const Shape& shape, double low, double high, uint64_t seed,
                           DType dtype = DType::float32, Layout layout = Layout::nchw);
FORERUN_API Tensor normal(const Shape& shape, double mean, double deviation, uint64_t seed,
                          DType dtype = DType::float32, Layout layout = Layout::nchw);

// The variance is 1 / fan_in for LeCun, 2 / (fan_in + fan_out) for Xavier and 2 / fan_in for He.
enum class Initializer : uint8_t {
  lecun_normal,
  lecun_uniform,
  xavier_normal,
  xavier_uniform,
  he_normal,
  he_uniform,
};
// Weights of the shape (outputs, inputs, kernel extents...).
FORERUN_API Tensor initialize(const Shape& shape, Initializer initializer, uint64_t seed,
                              DType dtype = DType::float32, Layout layout = Layout::nchw);

// 0 with the probability `rate`, and else 1 / (1 - rate).
FORERUN_API Tensor dropout_mask(const Shape& shape, double rate, uint64_t seed,
                                DType dtype = DType::float32, Layout layout = Layout::nchw);

// state = mask * previous + complement * next
struct ZoneoutMasks {
  Tensor mask;  // 1 with the probability `rate`, and else 0.
  Tensor complement;
};
FORERUN_API ZoneoutMasks zoneout_masks(const Shape& shape, double rate, uint64_t seed,
                                       DType dtype = DType::float32, Layout layout = Layout::nchw);

}  // namespace forerun
