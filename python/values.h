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

std::vector<std::string> from_texts(nb::handle texts);
nb::list to_texts(const std::vector<std::string>& texts);

// None is a free extent.
Shape to_shape(nb::handle extents);

// Rows of (name, NumPy type, shape, quantisation, aliases, labels).
nb::list describe(const std::vector<TensorInfo>& tensors);
// From the first four of such a row.
TensorInfo to_info(nb::handle row);

}  // namespace forerun::python
