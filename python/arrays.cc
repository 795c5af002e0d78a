#include "arrays.h"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <string>

#include "forerun/error.h"
#include "values.h"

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

std::optional<DType> number_type(nb::handle array) {
  // C's long and long long have different numbers, even where both have 64 bits.
  int type = PyArray_TYPE(numpy_view(array));
  if (type == NPY_LONGLONG) type = NPY_INT64;
  if (type == NPY_ULONGLONG) type = NPY_UINT64;
  for (size_t index = 0; index < numpy_types.size(); ++index) {
    if (numpy_types[index] == type) return static_cast<DType>(index);
  }
  return std::nullopt;
}

Shape shape_of(nb::handle array) {
  PyArrayObject* view = numpy_view(array);
  return Shape(std::span<const int64_t>(PyArray_DIMS(view), PyArray_NDIM(view)));
}

Tensor wrap(nb::handle array, DType dtype) {
  PyArrayObject* view = numpy_view(array);
  const Shape shape = shape_of(array);
  const auto* first = static_cast<const std::byte*>(PyArray_DATA(view));
  const auto size = static_cast<int64_t>(size_of(dtype));
  if (PyArray_IS_C_CONTIGUOUS(view)) {
    return Tensor::wrap(dtype, shape, {first, static_cast<size_t>(shape.count() * size)});
  }
  Strides strides = shape;
  int64_t reach = 1;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    strides[axis] = PyArray_STRIDE(view, axis) / size;
    reach += (shape[axis] - 1) * strides[axis];
  }
  return Tensor::wrap(dtype, {reach}, {first, static_cast<size_t>(reach * size)})
      .view(shape, strides);
}

bool can_be_wrapped(PyArrayObject* view) {
  if (!PyArray_ISBEHAVED_RO(view)) return false;
  const std::span strides(PyArray_STRIDES(view), PyArray_NDIM(view));
  return std::ranges::all_of(strides, [](npy_intp stride) { return stride >= 0; });
}

// An array over the storage of `tensor`, which it keeps alive.
nb::object hand_over(const Tensor& tensor, int flags) {
  Strides strides = tensor.strides();
  for (int64_t& stride : strides) stride *= static_cast<int64_t>(size_of(tensor.dtype()));
  nb::object array = checked(PyArray_NewFromDescr(
      &PyArray_Type, PyArray_DescrFromType(numpy_types[static_cast<size_t>(tensor.dtype())]),
      tensor.rank(), tensor.shape().begin(), strides.begin(), tensor.data(), flags, nullptr));
  nb::capsule owner(new Tensor(tensor),
                    [](void* kept) noexcept { delete static_cast<Tensor*>(kept); });
  if (PyArray_SetBaseObject(numpy_view(array), owner.release().ptr()) != 0)
    throw nb::python_error();
  return array;
}

std::optional<std::string> text_of(PyObject* cell) {
  Py_ssize_t size = 0;
  if (PyBytes_Check(cell)) return std::string(PyBytes_AS_STRING(cell), PyBytes_GET_SIZE(cell));
  const char* first = PyUnicode_Check(cell) ? PyUnicode_AsUTF8AndSize(cell, &size) : nullptr;
  if (first != nullptr) return std::string(first, size);
  PyErr_Clear();
  return std::nullopt;
}

Tensor copy_strings(nb::handle array) {
  const nb::object objects = as_objects(array);
  const auto* cells = static_cast<PyObject* const*>(PyArray_DATA(numpy_view(objects)));
  Tensor tensor(DType::string, shape_of(objects));
  const std::span strings = tensor.values<std::string>();
  for (int64_t index = 0; index < tensor.count(); ++index) {
    std::optional<std::string> text = text_of(cells[index]);
    if (!text) {
      const int64_t row_size = tensor.rank() > 1 ? tensor.shape().count(1, tensor.rank()) : 1;
      const char* form = row_size > 1 ? "row {0}, column {1} holds {2!a:.60}, expected UTF-8 text"
                                      : "row {0} holds {2!a:.60}, expected UTF-8 text";
      throw Error(Error::Kind::usage,
                  nb::str(form)
                      .format(index / row_size, index % row_size, nb::handle(cells[index]))
                      .c_str());
    }
    strings[index] = std::move(*text);
  }
  return tensor;
}

nb::object to_text_array(const Tensor& tensor) {
  nb::list texts;
  for (const std::string& text : tensor.values<std::string>()) texts.append(to_text(text));
  const nb::object flat = checked(PyArray_FROM_OT(texts.ptr(), NPY_UNICODE));
  Shape shape = tensor.shape();
  PyArray_Dims extents{shape.begin(), shape.rank()};
  return checked(PyArray_Newshape(numpy_view(flat), &extents, NPY_CORDER));
}

}  // namespace

void import_numpy() {
  if (_import_array() < 0) throw nb::python_error();
}

nb::object as_array(nb::handle value) {
  nb::object source = nb::borrow(value);
  if (PyArray_Check(value.ptr())) {
    if (can_be_wrapped(numpy_view(value))) return source;
  } else if (nb::hasattr(value, "__dlpack__") && !nb::hasattr(value, "to_pandas")) {
    // Arrow's arrays offer DLPack too, but only for numbers of which none is missing.
    source = nb::module_::import_("numpy").attr("from_dlpack")(value);
  }
  return checked(PyArray_FROM_OF(source.ptr(), NPY_ARRAY_CARRAY_RO | NPY_ARRAY_NOTSWAPPED));
}

bool is_array(nb::handle value) { return PyArray_Check(value.ptr()); }

nb::object as_objects(nb::handle value) {
  return checked(PyArray_FROM_OTF(value.ptr(), NPY_OBJECT, NPY_ARRAY_CARRAY_RO));
}

bool holds_numbers(nb::handle array) { return number_type(array).has_value(); }

Tensor borrow_tensor(nb::handle array) {
  const std::optional<DType> dtype = number_type(array);
  if (!dtype) return copy_strings(array);
  return wrap(array, *dtype);
}

Tensor borrow_buffer(nb::handle value) {
  if (!is_array(value) || !PyArray_ISCARRAY(numpy_view(value)) || !holds_numbers(value)) {
    throw Error(Error::Kind::usage, "out takes writable, contiguous NumPy arrays of numbers");
  }
  return wrap(value, *number_type(value));
}

nb::object to_array(const Tensor& tensor) {
  if (!tensor.is_contiguous()) return to_array(tensor.contiguous());
  if (tensor.dtype() == DType::string) return to_text_array(tensor);
  if (tensor.dtype() == DType::bfloat16) return to_array(tensor.cast(DType::float32));
  const size_t size = tensor.byte_count();
  if (size > most_bytes_to_copy && !tensor.is_shared())
    return hand_over(tensor, NPY_ARRAY_WRITEABLE);
  nb::object array = checked(PyArray_SimpleNew(tensor.rank(), tensor.shape().begin(),
                                               numpy_types[static_cast<size_t>(tensor.dtype())]));
  std::memcpy(PyArray_DATA(numpy_view(array)), tensor.data(), size);
  return array;
}

nb::object to_result(const Tensor& tensor) {
  const bool numpy_has_type = static_cast<size_t>(tensor.dtype()) < numpy_types.size();
  return tensor.is_shared() && numpy_has_type ? hand_over(tensor, 0) : to_array(tensor);
}

}  // namespace forerun::python
