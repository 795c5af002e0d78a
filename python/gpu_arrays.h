// Tensors on a CUDA device, to and from any library that speaks DLPack.
#pragma once

#include <nanobind/nanobind.h>

#include "forerun/gpu_tensor.h"

namespace forerun::python {

bool is_on_gpu(nanobind::handle value);

// The tensor keeps the value's memory alive.
GpuTensor borrow_gpu_tensor(nanobind::handle value);

// An object for `torch.from_dlpack` and its like.
nanobind::object to_gpu_array(const GpuTensor& tensor);

}  // namespace forerun::python
