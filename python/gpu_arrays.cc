#include "gpu_arrays.h"

#include <nanobind/ndarray.h>

#include <vector>

#include "forerun/error.h"

namespace nb = nanobind;

namespace forerun::python {
namespace {

constexpr int legacy_default_stream = 1;  // As DLPack numbers it.

nb::dlpack::dtype dlpack_type(DType dtype) {
  using Code = nb::dlpack::dtype_code;
  Code code = is_unsigned(dtype) ? Code::UInt : Code::Int;
  if (!is_integer(dtype)) code = is_float(dtype) ? Code::Float : Code::Bool;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * size_of(dtype)), 1};
}

DType dtype_from(nb::dlpack::dtype type) {
  for (int index = 0; index <= static_cast<int>(DType::boolean); ++index) {
    if (dlpack_type(static_cast<DType>(index)) == type) return static_cast<DType>(index);
  }
  throw Error(Error::Kind::usage, "an input on the GPU has a type that NumPy lacks");
}

}  // namespace

bool is_on_gpu(nb::handle value) {
  if (PyObject_CheckBuffer(value.ptr()) != 0 || !nb::hasattr(value, "__dlpack_device__"))
    return false;
  return nb::cast<int>(nb::int_(value.attr("__dlpack_device__")()[0])) == nb::device::cuda::value;
}

GpuTensor borrow_gpu_tensor(nb::handle value) {
  using Array = nb::ndarray<nb::ro, nb::c_contig, nb::device::cuda>;
  if (!nb::hasattr(value, "__dlpack__") || PyObject_CheckBuffer(value.ptr()) != 0) {
    throw Error(Error::Kind::usage, "some inputs are on the GPU and some are not");
  }
  // The other library makes that stream wait for whatever is still computing the tensor.
  const nb::object capsule = value.attr("__dlpack__")(nb::arg("stream") = legacy_default_stream);
  const auto array = std::make_shared<Array>();
  if (!nb::try_cast(capsule, *array, false)) {
    throw Error(Error::Kind::usage, "an input is not a contiguous tensor on the GPU");
  }
  return {dtype_from(array->dtype()), Shape(std::span(array->shape_ptr(), array->ndim())),
          const_cast<void*>(array->data()), array->device_id(), array};
}

nb::object to_gpu_array(const GpuTensor& tensor) {
  const std::vector<size_t> shape(tensor.shape.begin(), tensor.shape.end());
  const nb::capsule owner(new GpuTensor(tensor),
                          [](void* kept) noexcept { delete static_cast<GpuTensor*>(kept); });
  return nb::cast(nb::ndarray<nb::array_api>(tensor.data, shape.size(), shape.data(), owner,
                                             nullptr, dlpack_type(tensor.dtype),
                                             nb::device::cuda::value, tensor.device));
}

}  // namespace forerun::python
