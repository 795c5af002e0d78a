// NumPy arrays to and from tensors. NumPy's C API does this several times sooner than the buffer
// protocol or DLPack, which counts on a model that runs in two microseconds.
#pragma once

#include <nanobind/nanobind.h>

#include "forerun/tensor.h"

namespace forerun::python {

// Must be called once, before the others.
void import_numpy();

bool is_array(nanobind::handle value);

// An aligned array in the machine's byte order, with no negative stride: `value` itself if it is
// one. Takes DLPack tensors and all that `numpy.asarray` does.
nanobind::object as_array(nanobind::handle value);
// The same as an array of Python's objects, in which each text keeps its own length.
nanobind::object as_objects(nanobind::handle value);

bool holds_numbers(nanobind::handle array);

// A tensor over the memory of what these gave, which must outlive it. Bools and text are copied.
Tensor borrow_tensor(nanobind::handle array);
// A tensor through which to write to the caller's array.
Tensor borrow_buffer(nanobind::handle value);

// An array that nothing else can write to.
nanobind::object to_array(const Tensor& tensor);
// The same for a model's output. One that the model still holds, a cache, is a read-only view.
nanobind::object to_result(const Tensor& tensor);

}  // namespace forerun::python
