// Copies and casts of whole tensors. Tensor's own `clone`, `contiguous`, `to` and `cast` are these,
// on the threads that `ThreadLimit` allows.
#pragma once

#include "core/threads/workers.h"
#include "forerun/tensor.h"

namespace forerun::kernels {

// Copies between tensors of one shape that do not overlap, and casts if their types differ.
void copy_tensor(const Tensor& from, const Tensor& to, Workers workers);

// A copy in new storage.
Tensor copy_as(const Tensor& from, DType dtype, Layout layout, Workers workers);

// The tensor itself if it is contiguous or not allocated, else a row-major copy.
Tensor dense(Tensor tensor, Workers workers);

// Kernels take a true byte to be 1, and the caller's memory may hold others. Gives the tensor
// itself unless it is boolean and does, and else a copy that does not.
Tensor with_plain_truths(const Tensor& tensor, Workers workers);

}  // namespace forerun::kernels
