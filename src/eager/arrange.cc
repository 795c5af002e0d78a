#include "forerun/tensor/arrange.h"

#include <algorithm>

#include "core/sizes.h"
#include "core/tensor/operands.h"
#include "eager/evaluate.h"
#include "kernels/movement/tensor_copies.h"

namespace forerun {

Tensor transpose(const Tensor& x, const Shape& axes) {
  const Tensor permuted = x.permute(axes);
  Tensor result(x.dtype(), permuted.shape(), x.layout());
  kernels::copy_tensor(permuted, result, tensor_workers());
  return result;
}

void transpose(const Tensor& x, const Shape& axes, const Tensor& out) {
  const Tensor permuted = x.permute(axes);
  check_output(out, permuted.shape());
  eager::assign(permuted, out);
}

Tensor concatenate(const std::vector<Tensor>& parts, int axis) {
  if (parts.empty()) misuse("there are no tensors to concatenate");
  const Tensor& first = checked(parts[0]);
  const int at = axis_of(first.shape(), axis);
  Shape shape = first.shape();
  shape[at] = Shape::free;
  int64_t extent = 0;
  for (const Tensor& part : parts) {
    if (checked(part).dtype() != first.dtype() || !shape.admits(part.shape())) {
      misuse("{} {} and {} {} cannot be concatenated along axis {}", first.dtype(), first.shape(),
             part.dtype(), part.shape(), axis);
    }
    extent = checked_add(extent, part.shape()[at]);
  }
  shape[at] = extent;
  Tensor result(first.dtype(), shape, first.layout());
  int64_t start = 0;
  for (const Tensor& part : parts) {
    kernels::copy_tensor(part, result.slice(at, start, start + part.shape()[at]), tensor_workers());
    start += part.shape()[at];
  }
  return result;
}

std::vector<Tensor> split(const Tensor& x, int64_t count, int axis) {
  const int64_t extent = x.shape()[axis_of(checked(x).shape(), axis)];
  if (count < 1 || extent % count != 0) {
    misuse("axis {} of the shape {} does not split into {} equal parts", axis, x.shape(), count);
  }
  return split_sizes(x, Ints(count, extent / count), axis);
}

std::vector<Tensor> split_sizes(const Tensor& x, const std::vector<int64_t>& sizes, int axis) {
  int64_t left = x.shape()[axis_of(checked(x).shape(), axis)];
  for (const int64_t size : sizes) left = size < 0 || size > left ? -1 : left - size;
  if (left != 0) {
    misuse("the sizes {} do not add up to axis {} of the shape {}", list_text(sizes), axis,
           x.shape());
  }
  std::vector<Tensor> parts;
  parts.reserve(sizes.size());
  int64_t start = 0;
  for (const int64_t size : sizes) {
    parts.push_back(x.slice(axis, start, start + size));
    start += size;
  }
  return parts;
}

}  // namespace forerun
