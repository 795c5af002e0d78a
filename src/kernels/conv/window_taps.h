// Walks over the window of one output pixel, for the paths that take pixels one by one.
#pragma once

#include <array>
#include <cstdint>

#include "core/window.h"

namespace forerun::kernels {

// Along depth, height and width.
using Position = std::array<int64_t, 3>;

// Of a pixel, by its number in a result of any number of pictures.
inline Position output_position(const WindowGeometry& window, int64_t pixel) {
  const int64_t line = pixel / window[2].output;
  return {line / window[1].output % window[0].output, line % window[1].output,
          pixel % window[2].output};
}

// Calls visit(tap, pixel) for each tap that lies inside the picture, until it returns false. Both
// are numbered in row-major order.
template <class Visit>
void for_each_tap(const WindowGeometry& window, const Position& output, const Visit& visit) {
  const auto place = [&](int axis, int64_t tap) {
    const WindowAxis& along = window[axis];
    const int64_t at = output[axis] * along.stride + tap * along.dilation - along.pad_before;
    return at < along.input ? at : -1;
  };
  for (int64_t i = 0; i < window[0].taps; ++i) {
    const int64_t z = place(0, i);
    for (int64_t j = 0; z >= 0 && j < window[1].taps; ++j) {
      const int64_t y = place(1, j);
      for (int64_t k = 0; y >= 0 && k < window[2].taps; ++k) {
        const int64_t x = place(2, k);
        if (x >= 0 && !visit((i * window[1].taps + j) * window[2].taps + k,
                             (z * window[1].input + y) * window[2].input + x)) {
          return;
        }
      }
    }
  }
}

}  // namespace forerun::kernels
