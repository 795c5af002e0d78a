// What all operations on tensors share: checks, threads, and the order in which axes are stored.
#pragma once

#include "core/fail.h"
#include "core/threads/workers.h"
#include "forerun/tensor.h"

namespace forerun {

// The threads that the calling thread's operations may use.
Workers tensor_workers();

// Gives the tensor back, or throws if it has no storage.
inline const Tensor& checked(const Tensor& tensor) {
  if (!tensor.allocated()) {
    misuse("the tensor of {} {} is not allocated", tensor.dtype(), tensor.shape());
  }
  return tensor;
}
void checked(const Tensor&& temporary) = delete;

// The same, and throws if it holds strings.
inline const Tensor& numeric(const Tensor& tensor) {
  if (tensor.dtype() == DType::string) misuse("this takes numbers, and was given strings");
  return checked(tensor);
}
void numeric(const Tensor&& temporary) = delete;

// An axis counted from the front, and a bit for each of several. They throw where one is out of
// range or named twice.
int axis_of(const Shape& shape, int64_t axis);
unsigned mask_of(const Shape& shape, const Shape& axes);

// Throws unless `out` has storage and this shape, and no two of its elements are in one place.
void check_output(const Tensor& out, const Shape& shape);

// Whether the tensor has no gaps and lies in the order of `layout`.
bool is_dense(const Tensor& tensor, Layout layout);

// The place of an axis among the axes in their stored order, and the extents in that order.
constexpr int stored_axis(int axis, Layout layout) {
  return layout == Layout::nchw || axis == 0 ? axis : axis == 1 ? 3 : axis - 1;
}
inline Shape stored_shape(const Shape& shape, Layout layout) {
  return layout == Layout::nchw ? shape : Shape{shape[0], shape[2], shape[3], shape[1]};
}

}  // namespace forerun
