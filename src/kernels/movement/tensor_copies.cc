#include "kernels/movement/tensor_copies.h"

#include <cstring>

#include "core/tensor/operands.h"
#include "kernels/elementwise/elementwise.h"
#include "kernels/movement/copy.h"

namespace forerun {
namespace kernels {
namespace {

void copy_strings(const Tensor& from, const Tensor& to, int axis, const std::string* source,
                  std::string* target) {
  if (axis == to.rank()) {
    *target = *source;
    return;
  }
  for (int64_t index = 0; index < to.shape()[axis]; ++index) {
    copy_strings(from, to, axis + 1, source + index * from.strides()[axis],
                 target + index * to.strides()[axis]);
  }
}

}  // namespace

void copy_tensor(const Tensor& from, const Tensor& to, Workers workers) {
  if (from.dtype() == DType::string || to.dtype() == DType::string) {
    if (from.dtype() != to.dtype()) misuse("{} cannot be cast to {}", from.dtype(), to.dtype());
    if (to.count() == 0) return;
    return copy_strings(from, to, 0, static_cast<const std::string*>(from.data()),
                        static_cast<std::string*>(to.data()));
  }
  if (from.dtype() == to.dtype()) {
    const StridedCopy move(size_of(to.dtype()), to.shape(), from.strides(), to.strides());
    return move(from.data(), to.data(), workers);
  }
  const Tensor plain = from.owns_storage() ? from : with_plain_truths(from, workers);
  const void* source = plain.data();
  const Elementwise::Array operand{plain.dtype(), &plain.shape(), &plain.strides()};
  const Elementwise cast({}, {&operand, 1}, {to.dtype(), &to.shape(), &to.strides()});
  cast(&source, to.data(), workers);
}

Tensor copy_as(const Tensor& from, DType dtype, Layout layout, Workers workers) {
  Tensor to(dtype, from.shape(), layout);
  copy_tensor(from, to, workers);
  return to;
}

Tensor dense(Tensor tensor, Workers workers) {
  if (!tensor.allocated() || (tensor.layout() == Layout::nchw && tensor.is_contiguous()))
    return tensor;
  return tensor.is_contiguous() ? tensor.view(tensor.shape())
                                : copy_as(tensor, tensor.dtype(), Layout::nchw, workers);
}

Tensor with_plain_truths(const Tensor& tensor, Workers workers) {
  if (tensor.dtype() != DType::boolean) return tensor;
  const Tensor rows = dense(tensor, workers);
  const std::span bytes(static_cast<const uint8_t*>(rows.data()), rows.byte_count());
  uint64_t seen __attribute__((vector_size(16))) = {};
  size_t at = 0;
#pragma GCC unroll 4
  for (auto next = seen; at + sizeof next <= bytes.size(); at += sizeof next, seen |= next) {
    std::memcpy(&next, &bytes[at], sizeof next);
  }
  for (; at < bytes.size(); ++at) seen[0] |= bytes[at];
  if (((seen[0] | seen[1]) & ~0x0101010101010101ULL) == 0) return tensor;
  return Tensor::copy_of(DType::boolean, rows.shape(), std::as_bytes(bytes)).to(tensor.layout());
}

}  // namespace kernels

namespace {

Tensor own_copy(const Tensor& from, Layout layout) {
  const Tensor copy = kernels::copy_as(from, from.dtype(), layout, tensor_workers());
  return from.owns_storage() ? copy : kernels::with_plain_truths(copy, tensor_workers());
}

}  // namespace

Tensor Tensor::clone() const { return own_copy(checked(*this), layout_); }

Tensor Tensor::contiguous() const { return to(Layout::nchw); }

Tensor Tensor::to(Layout layout) const {
  if (!is_dense(checked(*this), layout)) return own_copy(*this, layout);
  Tensor result = *this;
  result.layout_ = layout;
  return result;
}

Tensor Tensor::cast(DType dtype) const {
  return checked(*this).dtype_ == dtype ? *this
                                        : kernels::copy_as(*this, dtype, layout_, tensor_workers());
}

}  // namespace forerun
