// Copies of a tensor: as it is, in row-major order and in another number type.
#include "forerun/tensor.h"
#include "kernels/copy.h"
#include "kernels/elementwise.h"

namespace forerun {
namespace {

Tensor copy_as(const Tensor& from, DType dtype, Layout layout) {
  Tensor to(dtype, from.shape(), layout);
  const void* source = from.data();
  if (dtype == from.dtype()) {
    kernels::StridedCopy(size_of(dtype), from.shape(), from.strides(), to.strides())(source,
                                                                                     to.data());
  } else {
    const kernels::Elementwise::Array operand{from.dtype(), &from.shape(), &from.strides()};
    kernels::Elementwise({}, {&operand, 1}, {dtype, &to.shape(), &to.strides()})(&source,
                                                                                 to.data());
  }
  return to;
}

}  // namespace

Tensor Tensor::clone() const { return allocated() ? copy_as(*this, dtype_, layout_) : *this; }

Tensor Tensor::contiguous() const {
  return is_contiguous() ? *this : copy_as(*this, dtype_, Layout::nchw);
}

Tensor Tensor::cast(DType dtype) const {
  return dtype == dtype_ || !allocated() ? *this : copy_as(*this, dtype, layout_);
}

}  // namespace forerun
