// Names and descriptions of tensors, to and from Python's values.
#pragma once

#include <nanobind/nanobind.h>

#include <string>
#include <string_view>
#include <vector>

#include "forerun/tensor_info.h"

namespace forerun::python {

namespace nb = nanobind;

// A model file may hold names that are not UTF-8. These keep their bytes, as file names do.
inline nb::object to_text(std::string_view bytes, const char* on_error = "surrogateescape") {
  const char* first = bytes.data();
  return nb::steal(PyUnicode_DecodeUTF8(first, std::ssize(bytes), on_error));
}

inline std::string from_text(nb::handle text) {
  PyObject* encoded = PyUnicode_AsEncodedString(text.ptr(), "utf-8", "surrogateescape");
  if (!encoded) throw nb::python_error();
  const auto bytes = nb::steal<nb::bytes>(encoded);
  return {bytes.c_str(), bytes.size()};
}

// Rows of (name, type, shape, quantisation).
inline nb::list describe(const std::vector<TensorInfo>& tensors) {
  nb::list rows;
  for (const TensorInfo& tensor : tensors) {
    nb::object shape = nb::none();
    if (tensor.shape) {
      nb::list extents;
      for (const int64_t extent : *tensor.shape) {
        extents.append(extent == Shape::free ? nb::none() : nb::cast(extent));
      }
      shape = nb::tuple(extents);
    }
    nb::object quantization = nb::none();
    if (const auto& given = tensor.quantization) {
      quantization = nb::make_tuple(given->scale, given->zero_point);
    }
    rows.append(nb::make_tuple(to_text(tensor.name), to_text(to_string(tensor.dtype)), shape,
                               quantization));
  }
  return rows;
}

}  // namespace forerun::python
