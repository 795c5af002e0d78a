// The header of a .npy file: a magic string, a version, and a Python dict that describes the array.
#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "forerun/dtype.h"
#include "forerun/shape.h"

namespace forerun::io {

struct NpyHeader {
  DType dtype = DType::float32;
  Shape shape;
  // Strings are padded with zeros to `width` characters, of 4 bytes (UTF-32) or of 1.
  int64_t width = 0;
  int character_size = 0;
  bool big_endian = false;
  bool fortran_order = false;
  size_t size = 0;  // The bytes before the first element.
};

NpyHeader parse_npy_header(std::span<const std::byte> file);

// The bytes that start a file of `header`, in little-endian, row-major order.
std::string npy_header(const NpyHeader& header);

}  // namespace forerun::io
