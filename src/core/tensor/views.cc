// A tensor's views.
#include <algorithm>
#include <bit>

#include "core/numbers.h"
#include "core/sizes.h"
#include "core/tensor/operands.h"

namespace forerun {
namespace {

// `target` with its free extent, if any, chosen so that it has as many elements as `shape`.
Shape settle(const Shape& shape, const Shape& target) {
  Shape settled = target;
  int64_t* free = std::find(settled.begin(), settled.end(), Shape::free);
  if (free != settled.end()) {
    *free = 1;
    const int64_t others = settled.count();
    *free = others > 0 ? shape.count() / others : Shape::free;
  }
  if (!settled.is_static() || settled.count() != shape.count()) {
    misuse("the shape {} cannot be reshaped to {}", shape, target);
  }
  return settled;
}

}  // namespace

double Tensor::item() const {
  if (numeric(*this).count() != 1) misuse("expected one element, found the shape {}", shape_);
  return to_number(*this);
}

Tensor Tensor::permute(const Shape& axes) const {
  Tensor result = checked(*this);
  if (std::popcount(mask_of(shape_, axes)) != rank()) {
    misuse("{} is not an order of the axes of the shape {}", list_text(axes), shape_);
  }
  bool channels_last = rank() == 4;
  for (int axis = 0; axis < rank(); ++axis) {
    const int from = normalize_axis(axes[axis], rank());
    result.shape_[axis] = shape_[from];
    result.strides_[axis] = strides_[from];
    channels_last &= stored_axis(from, layout_) == stored_axis(axis, Layout::nhwc);
  }
  result.layout_ = channels_last ? Layout::nhwc : Layout::nchw;
  return result;
}

Tensor Tensor::slice(int axis, int64_t begin, int64_t end, int64_t step) const {
  Tensor result = checked(*this);
  const int at = axis_of(shape_, axis);
  const int64_t extent = shape_[at];
  const int64_t first = begin < 0 ? begin + extent : begin;
  const int64_t last = end < 0 ? end + extent : end;
  // Going backwards, the bounds lie one lower: -extent - 1 is the end that takes in index 0.
  const int64_t lowest = step > 0 ? 0 : -1;
  if (step == 0 || std::min(first, last) < lowest || std::max(first, last) > lowest + extent) {
    misuse("the slice {}:{}:{} does not fit axis {} of the shape {}", begin, end, step, axis,
           shape_);
  }
  const bool empty = step > 0 ? last <= first : last >= first;
  result.shape_[at] = empty ? 0 : (last - first - (step > 0 ? 1 : -1)) / step + 1;
  if (result.shape_[at] > 1) result.strides_[at] *= step;
  if (result.count() > 0)
    result.data_ += first * strides_[at] * static_cast<int64_t>(size_of(dtype_));
  return result;
}

Tensor Tensor::batch(int64_t first, int64_t count) const {
  if (checked(*this).rank() == 0 || first < 0 || count < 0 || count > shape_[0] - first) {
    misuse("{} items from item {} on do not fit the shape {}", count, first, shape_);
  }
  return slice(0, first, first + count);
}

Tensor Tensor::squeeze() const {
  unsigned mask = 0;
  for (int axis = 0; axis < rank(); ++axis) mask |= shape_[axis] != 1 ? 1U << axis : 0;
  return keep_axes(mask);
}

Tensor Tensor::squeeze(const Shape& axes) const {
  return keep_axes(((1U << rank()) - 1) & ~mask_of(shape_, axes));
}

Tensor Tensor::keep_axes(unsigned mask) const {
  Tensor result = checked(*this);
  if (mask >> rank() != 0) misuse("the mask {:#b} is too wide for the shape {}", mask, shape_);
  for (int axis = rank() - 1; axis >= 0; --axis) {
    if ((mask >> axis & 1) != 0) continue;
    if (shape_[axis] != 1) misuse("axis {} of the shape {} cannot be squeezed", axis, shape_);
    result.shape_.erase(axis);
    result.strides_.erase(axis);
    result.layout_ = Layout::nchw;
  }
  return result;
}

Tensor Tensor::unsqueeze(int axis) const {
  Tensor result = checked(*this);
  if (axis < -rank() - 1 || axis > rank()) {
    misuse("axis {} cannot be added to the shape {}", axis, shape_);
  }
  const int at = normalize_axis(axis, rank() + 1);
  result.shape_.insert(at, 1);
  result.strides_.insert(at, 0);
  result.layout_ = Layout::nchw;
  return result;
}

Tensor Tensor::reshape(const Shape& shape) const {
  const Layout layout = shape.rank() == 4 ? layout_ : Layout::nchw;
  const Tensor target = describe(dtype_, settle(checked(*this).shape(), shape), layout);
  Tensor result = to(layout);
  result.shape_ = target.shape_;
  result.strides_ = target.strides_;
  return result;
}

}  // namespace forerun
