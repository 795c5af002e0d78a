#include "core/tensor/operands.h"

#include <algorithm>

#include "core/sizes.h"
#include "core/tensor/overlap.h"
#include "forerun/tensor/threads.h"

namespace forerun {
namespace {

thread_local int thread_limit = INT32_MAX;

}  // namespace

ThreadLimit::ThreadLimit(int count) : outer_(thread_limit) {
  if (count < 1) misuse("the thread limit is {}, expected 1 or more", count);
  thread_limit = count;
}

ThreadLimit::~ThreadLimit() { thread_limit = outer_; }

Workers tensor_workers() {
  if (thread_limit == 1) return Workers(1);
  static const int cores = Workers::all().count();
  return Workers(std::min(cores, thread_limit));
}

int axis_of(const Shape& shape, int64_t axis) {
  if (axis < -shape.rank() || axis >= shape.rank()) {
    misuse("axis {} is out of range for the shape {}", axis, shape);
  }
  return static_cast<int>(axis < 0 ? axis + shape.rank() : axis);
}

unsigned mask_of(const Shape& shape, const Shape& axes) {
  unsigned mask = 0;
  for (const int64_t axis : axes) {
    const unsigned bit = 1U << axis_of(shape, axis);
    if ((mask & bit) != 0) misuse("axis {} of the shape {} is named twice", axis, shape);
    mask |= bit;
  }
  return mask;
}

void check_output(const Tensor& out, const Shape& shape) {
  if (checked(out).shape() != shape) {
    misuse("the output has the shape {}, and the result {}", out.shape(), shape);
  }
  if (!is_dense(out, out.layout()) && may_overlap_itself(out)) {
    misuse("the output of shape {} and strides {} overlaps itself", shape,
           list_text(out.strides()));
  }
}

bool is_dense(const Tensor& tensor, Layout layout) {
  if (layout == Layout::nchw) return tensor.is_contiguous();
  if (tensor.rank() != 4) return false;
  int64_t step = 1;
  for (const int axis : {1, 3, 2, 0}) {
    if (tensor.shape()[axis] != 1 && tensor.strides()[axis] != step) return false;
    step *= tensor.shape()[axis];
  }
  return true;
}

}  // namespace forerun
