// Resizes a picture with the filters of Pillow, through which most models' training data went.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "forerun/tensor.h"

namespace forerun::io {

// Red, green, blue and alpha, from 0 to 255.
using Colour = std::array<float, 4>;

// One axis is resized to `resized` pixels, of which `count` from `first` on are kept.
struct AxisResize {
  int64_t resized;
  int64_t first;
  int64_t count;
};

// `pixels` is a view, with any strides along its first two axes, of a `Bitmap`'s. Gives the result
// row by row.
std::vector<Colour> resample(const Tensor& pixels, const AxisResize& rows,
                             const AxisResize& columns, bool bicubic);

}  // namespace forerun::io
