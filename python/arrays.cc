#include "arrays.h"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

#include <array>
#include <cstring>
#include <string>

#include "forerun/error.h"

namespace nb = nanobind;

namespace forerun::python {
namespace {

// In the order of `DType`.
constexpr std::array<int, 12> numpy_types = {NPY_FLOAT16, NPY_FLOAT32, NPY_FLOAT64, NPY_INT8,
                                             NPY_INT16,   NPY_INT32,   NPY_INT64,   NPY_UINT8,
                                             NPY_UINT16,  NPY_UINT32,  NPY_UINT64,  NPY_BOOL};

// Up to this size, a copy costs less than handing the storage over.
constexpr size_t most_bytes_to_copy = 4096;

PyArrayObject* numpy_view(nb::handle array) {
  return reinterpret_cast<PyArrayObject*>(array.ptr());
}

nb::object checked(PyObject* created) {
  if (!created) throw nb::python_error();
  return nb::steal(created);
}

DType dtype_of_array(nb::handle array) {
  // C's long and long long have different numbers, even where both have 64 bits.
  int type = PyArray_TYPE(numpy_view(array));
  if (type == NPY_LONGLONG) type = NPY_INT64;
  if (type == NPY_ULONGLONG) type = NPY_UINT64;
  for (size_t index = 0; index < numpy_types.size(); ++index) {
    if (numpy_types[index] == type) return static_cast<DType>(index);
  }
  const std::string name = nb::str("{}").format(array.attr("dtype")).c_str();
  throw Error(Error::Kind::usage,
              "an input has the NumPy type " + name + ", expected floats, integers or bools");
}

}  // namespace

void import_numpy() {
  if (_import_array() < 0) throw nb::python_error();
}

nb::object as_array(nb::handle value) {
  nb::object source = nb::borrow(value);
  if (PyArray_Check(value.ptr())) {
    if (PyArray_ISCARRAY_RO(numpy_view(value))) return source;
  } else if (nb::hasattr(value, "__dlpack__")) {
    source = nb::module_::import_("numpy").attr("from_dlpack")(value);
  }
  return checked(PyArray_FROM_OF(source.ptr(), NPY_ARRAY_CARRAY_RO | NPY_ARRAY_NOTSWAPPED));
}

Tensor borrow_tensor(nb::handle array) {
  PyArrayObject* view = numpy_view(array);
  const DType dtype = dtype_of_array(array);
  const Shape shape(std::span<const int64_t>(PyArray_DIMS(view), PyArray_NDIM(view)));
  const size_t size = static_cast<size_t>(shape.count()) * size_of(dtype);
  return Tensor::wrap(dtype, shape, {static_cast<const std::byte*>(PyArray_DATA(view)), size});
}

nb::object to_array(const Tensor& tensor) {
  if (!tensor.is_contiguous()) return to_array(tensor.contiguous());
  const size_t size = tensor.byte_count();
  const bool copy = size <= most_bytes_to_copy || tensor.is_shared();
  nb::object array = checked(PyArray_NewFromDescr(
      &PyArray_Type, PyArray_DescrFromType(numpy_types[static_cast<size_t>(tensor.dtype())]),
      tensor.rank(), tensor.shape().begin(), nullptr, copy ? nullptr : tensor.data(),
      copy ? 0 : NPY_ARRAY_CARRAY, nullptr));
  if (copy) {
    std::memcpy(PyArray_DATA(numpy_view(array)), tensor.data(), size);
  } else {
    nb::capsule owner(new Tensor(tensor),
                      [](void* kept) noexcept { delete static_cast<Tensor*>(kept); });
    if (PyArray_SetBaseObject(numpy_view(array), owner.release().ptr()) != 0) {
      throw nb::python_error();
    }
  }
  return array;
}

}  // namespace forerun::python
