// Pictures in the library's formats, and in those that only the command reads: WebP, BMP and TIFF.
#pragma once

#include <cstddef>
#include <span>

#include "forerun/picture.h"

namespace forerun::cli {

bool starts_as_picture(std::span<const std::byte> file);

Tensor read_picture(std::span<const std::byte> file, const TensorInfo& input,
                    const PictureOptions& options);

}  // namespace forerun::cli
