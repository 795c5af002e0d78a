// NumPy arrays to and from tensors. NumPy's C API does this several times sooner than the buffer
// protocol or DLPack, which counts on a model that runs in two microseconds.
#pragma once

#include <nanobind/nanobind.h>

#include "forerun/tensor.h"

namespace forerun::python {

// Must be called once, before the others.
void import_numpy();

// A contiguous array in the machine's byte order: `value` itself if it is one. Takes DLPack tensors
// and all that `numpy.asarray` does.
nanobind::object as_array(nanobind::handle value);

// A tensor over the memory of what `as_array` gave, which must outlive it.
Tensor borrow_tensor(nanobind::handle array);

// An array that nothing else can write to.
nanobind::object to_array(const Tensor& tensor);

}  // namespace forerun::python
