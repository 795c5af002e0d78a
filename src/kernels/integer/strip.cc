#include "kernels/integer/strip.h"

#include <algorithm>

#include "core/sizes.h"
#include "platform/memory.h"

#define HWY_TARGET_INCLUDE "kernels/integer/strip.cc"
#include <hwy/foreach_target.h>

#include "kernels/integer/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE {

// Writes go forwards in whole vectors, each of which mends what the one before wrote too many.
void fill_strip(const Strip& strip, const uint8_t* image, uint8_t flip, ZeroLevels zero,
                int64_t first_row, int64_t rows, uint8_t* to) {
  const int64_t channels = strip.channels, step = strip.step, pixels = strip.plane_pixels;
  const int64_t width = strip.x.input, height = strip.y.input, pitch = strip.pitch;
  const uint8_t* const image_end = image + height * width * channels;
  const Bytes flips = hn::Set(bytes, flip), zeros = hn::Set(bytes, zero.shared);
  const auto pad = [&](int64_t count) __attribute__((always_inline)) HWY_ATTR {
    if (zero.by_channel == nullptr) {
      for (int64_t at = 0; at < count; at += vector_bytes) hn::StoreU(zeros, bytes, to + at);
    } else {
      for (int64_t at = 0; at < count; at += vector_bytes)
        hn::StoreU(hn::LoadU(bytes, zero.by_channel + at % channels), bytes, to + at);
    }
    to += count;
  };
  const auto copy = [&](const uint8_t* from, int64_t count) __attribute__((always_inline))
  HWY_ATTR {
    const int64_t whole = std::min(count, image_end - from - vector_bytes + 1);
    int64_t at = 0;
    for (; at < whole; at += vector_bytes) {
      hn::StoreU(hn::LoadU(bytes, from + at) ^ flips, bytes, to + at);
    }
    if (at < count) hn::StoreU(load_first(bytes, from + at, count - at) ^ flips, bytes, to + at);
    to += count;
  };

  // How many pixels of a plane lie to the left of a column.
  const auto before = [&](int64_t column) {
    return std::clamp<int64_t>(step == 1 ? column : divide_up(column, step), 0, pixels);
  };
  const bool rows_adjoin = step == 1 && strip.x.pad_before == 0 && pixels == width;
  for (int64_t row = first_row - strip.y.pad_before, last = row + rows; row < last; ++row) {
    if (row < 0 || row >= height) {
      pad(pitch);
      continue;
    }
    if (rows_adjoin) {
      const int64_t count = std::min(last, height) - row;
      copy(image + row * pitch, count * pitch);
      row += count - 1;
      continue;
    }
    for (int64_t plane = 0; plane < strip.planes; ++plane) {
      const int64_t left = plane - strip.x.pad_before;
      const int64_t begin = before(-left), end = before(width - left);
      pad(begin * channels);
      const int64_t first = (row * width + left + begin * step) * channels;
      if (step == 1 && end > begin) {
        copy(image + first, (end - begin) * channels);
      } else {
        int64_t from = first, rest = end - begin;
        const int64_t last_whole = channels <= vector_bytes ? image_end - image - vector_bytes : -1;
        for (; rest > 0 && from <= last_whole; --rest, from += step * channels, to += channels) {
          hn::StoreU(hn::LoadU(bytes, image + from) ^ flips, bytes, to);
        }
        for (; rest > 0; --rest, from += step * channels) copy(image + from, channels);
      }
      pad((pixels - end) * channels);
    }
  }
}

}  // namespace forerun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace forerun::kernels {

Strip::Strip(const WindowGeometry& window, int64_t channels, bool by_phase)
    : y(window[1]),
      x(window[2]),
      channels(channels),
      step(by_phase ? x.stride : 1),
      planes(std::min(step, x.span())),
      plane_pixels(((x.output - 1) * x.stride + x.span() - 1) / step + 1),
      pitch(checked_multiply(checked_multiply(planes, plane_pixels), channels)) {}

size_t Strip::bytes_for(int64_t rows) const {
  return round_up(checked_multiply(rows, pitch), cache_line) + cache_line;
}

int64_t Strip::offset(int64_t tap_y, int64_t tap_x) const {
  const int64_t column = tap_x * x.dilation;
  return checked_multiply(tap_y * y.dilation, pitch) +
         (column % step * plane_pixels + column / step) * channels;
}

void Strip::fill(const uint8_t* image, uint8_t flip, ZeroLevels zeros, int64_t first_row,
                 int64_t rows, uint8_t* to) const {
  FORERUN_DISPATCH(fill_strip)(*this, image, flip, zeros, first_row, rows, to);
}

}  // namespace forerun::kernels
#endif
