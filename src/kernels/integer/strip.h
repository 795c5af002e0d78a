// Copies rows of an 8-bit image as levels with their padding in place, for kernels that then need
// no test of bounds. A copy of bytes costs little beside the products that read it.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/window.h"

namespace forerun::kernels {

// The level of 0, which padding holds.
struct ZeroLevels {
  uint8_t shared = 0;
  // Or else that of each channel, repeated so that a vector can be read from any of them.
  const uint8_t* by_channel = nullptr;
};

struct Strip {
  // With `by_phase`, a row is split into planes that each hold every stride-th pixel, so that one
  // tap of adjacent outputs reads adjacent pixels.
  Strip(const WindowGeometry& window, int64_t channels, bool by_phase);

  // How many rows that many rows of the result read.
  int64_t rows_for(int64_t output_rows) const { return (output_rows - 1) * y.stride + y.span(); }
  // The memory for them, with room for whole vectors to pass the end.
  size_t bytes_for(int64_t rows) const;
  // Where a tap of the first output pixel lies.
  int64_t offset(int64_t tap_y, int64_t tap_x) const;

  // Copies `rows` rows from `first_row` on, which counts from the top of the padding.
  void fill(const uint8_t* image, uint8_t flip, ZeroLevels zeros, int64_t first_row, int64_t rows,
            uint8_t* to) const;

  WindowAxis y, x;
  int64_t channels;
  int64_t step;  // From one pixel of a plane to the next, in the image.
  int64_t planes, plane_pixels;
  int64_t pitch;  // The bytes of a row.
};

}  // namespace forerun::kernels
