#include <algorithm>
#include <cmath>

#include "kernels/conv/pool.h"
#include "kernels/conv/window_taps.h"

namespace forerun::kernels {
namespace {

// The taps of a window that lie inside the picture or its stated padding.
int64_t padded_taps(const WindowGeometry& window, const Position& output) {
  int64_t count = 1;
  for (int index = 0; index < 3; ++index) {
    const WindowAxis& axis = window[index];
    const int64_t room =
        axis.pad_before + axis.input + axis.pad_after - output[index] * axis.stride;
    count *= std::min(axis.taps, (room + axis.dilation - 1) / axis.dilation);
  }
  return count;
}

}  // namespace

void pool_doubles(const Pooling& pooling, const double* x, double* y, Workers workers) {
  const WindowGeometry& window = pooling.window;
  const int64_t channels = pooling.channels, pixels = window.output_pixels();
  const auto pool_pixels = [&](int64_t begin, int64_t end, int /*part*/) {
    for (; begin < end; ++begin) {
      const Position output = output_position(window, begin);
      const double* picture = x + begin / pixels * window.input_pixels() * channels;
      double* result = y + begin * channels;
      std::fill_n(result, channels, pooling.average ? 0 : -INFINITY);
      int64_t taps = 0;
      for_each_tap(window, output, [&](int64_t /*tap*/, int64_t pixel) {
        for (int64_t c = 0; c < channels; ++c) {
          const double value = picture[pixel * channels + c];
          result[c] = pooling.average     ? result[c] + value
                      : std::isnan(value) ? value
                                          : std::max(result[c], value);
        }
        ++taps;
        return true;
      });
      if (pooling.counts_padding) taps = padded_taps(window, output);
      for (int64_t c = 0; pooling.average && taps > 0 && c < channels; ++c) {
        result[c] /= static_cast<double>(taps);
      }
    }
  };
  workers.for_ranges(pooling.images * pixels, 8 * window.taps() * channels, pool_pixels);
}

}  // namespace forerun::kernels
