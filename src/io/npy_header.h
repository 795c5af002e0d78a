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
  bool big_endian = false;
  bool fortran_order = false;
  size_t size = 0;  // The bytes before the first element.
};

NpyHeader parse_npy_header(std::span<const std::byte> file);

// The size of every header that Forerun writes: enough for any shape, and a multiple of 64.
inline constexpr size_t written_npy_header_size = 256;

std::string npy_header(DType dtype, const Shape& shape);

}  // namespace forerun::io
