// Decoded pictures.
#pragma once

#include <cstddef>
#include <span>

#include "forerun/tensor.h"

namespace forerun::io {

struct Bitmap {
  // [height, width, 4] of uint8 or uint16: red, green, blue and alpha.
  Tensor pixels;
  // EXIF's number, from 1 to 8, for how the stored picture must be turned and mirrored.
  int orientation = 1;
};

// Room for a picture's pixels. Throws a limit error where it is too large.
Tensor allocate_pixels(DType dtype, int64_t height, int64_t width);

// The orientation in EXIF data, which may start with JPEG's "Exif" mark.
int exif_orientation(std::span<const std::byte> exif);

// A view of the pixels that shows them as a viewer would.
Tensor upright(const Bitmap& bitmap);

bool is_png(std::span<const std::byte> file);
bool is_jpeg(std::span<const std::byte> file);

Bitmap decode_png(std::span<const std::byte> file);
Bitmap decode_jpeg(std::span<const std::byte> file);

}  // namespace forerun::io
