// Transposes a matrix block by block, and a picture of few channels by shuffles.
#include <algorithm>

#include "kernels/movement/copy_planes.h"

#define HWY_TARGET_INCLUDE "kernels/movement/transpose.cc"
#include <hwy/foreach_target.h>

#include "kernels/movement/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE {
namespace {

using transposing::Block;
using transposing::block_side;

// The addresses of `count` lines from `first` on, along two axes that are walked as one.
template <class T>
void locate(T* base, const CopyAxis* axes, int64_t CopyAxis::*side, int64_t first, int64_t count,
            T** lines) {
  const int64_t size = sizeof(T), outer = axes[0].*side / size, inner = axes[1].*side / size;
  const int64_t extent = axes[1].extent;
  int64_t group = axes[0].extent == 1 ? 0 : first / extent;
  for (int64_t done = 0, index = first - group * extent; done < count; ++group, index = 0) {
    for (const int64_t end = std::min(extent, index + count - done); index < end; ++index) {
      lines[done++] = base + group * outer + index * inner;
    }
  }
}

template <class T>
void transpose_blocks(const CopyAxis* axes, const T* from, T* to) {
  constexpr int side = sizeof(T) < 4 ? 16 / sizeof(T) : hn::MaxLanes(hn::ScalableTag<T>());
  const int64_t rows = axes[0].extent * axes[1].extent, columns = axes[2].extent * axes[3].extent;
  // A last block that is narrower than a tile starts earlier instead.
  const auto start = [](int64_t at, int64_t extent) {
    return std::max<int64_t>(0, std::min(at, extent - side));
  };
  Block<T> block;
  for (int64_t next_row = 0; next_row < rows; next_row += block_side) {
    const int64_t row = start(next_row, rows), height = std::min(block_side, rows - row);
    for (int64_t next_column = 0; next_column < columns; next_column += block_side) {
      const int64_t column = start(next_column, columns);
      const int64_t width = std::min(block_side, columns - column);
      locate(from + row, axes + 2, &CopyAxis::from, column, width, block.columns);
      locate(to + column, axes, &CopyAxis::to, row, height, block.rows);
      transposing::transpose_block<T, side>(block, height, width);
    }
  }
}

// Between `Channels` planes that lie `stride` elements apart and at least a vector of pixels.
template <class T, int Channels, bool ToPixels>
void transpose_pixels(int64_t pixels, int64_t stride, const T* from, T* to) {
  const hn::CappedTag<T, (sizeof(T) < 4 ? 16 : 64) / sizeof(T)> tag;
  constexpr int64_t width = hn::MaxLanes(tag);
  for (int64_t next = 0; next < pixels; next += width) {
    const int64_t at = std::min(next, pixels - width);
    hn::Vec<decltype(tag)> v[Channels];
    if constexpr (ToPixels) {
#pragma GCC unroll 4
      for (int i = 0; i < Channels; ++i) v[i] = hn::LoadU(tag, from + i * stride + at);
      if constexpr (Channels == 2) hn::StoreInterleaved2(v[0], v[1], tag, to + 2 * at);
      if constexpr (Channels == 3) hn::StoreInterleaved3(v[0], v[1], v[2], tag, to + 3 * at);
      if constexpr (Channels == 4) hn::StoreInterleaved4(v[0], v[1], v[2], v[3], tag, to + 4 * at);
    } else {
      if constexpr (Channels == 2) hn::LoadInterleaved2(tag, from + 2 * at, v[0], v[1]);
      if constexpr (Channels == 3) hn::LoadInterleaved3(tag, from + 3 * at, v[0], v[1], v[2]);
      if constexpr (Channels == 4) hn::LoadInterleaved4(tag, from + 4 * at, v[0], v[1], v[2], v[3]);
#pragma GCC unroll 4
      for (int i = 0; i < Channels; ++i) hn::StoreU(v[i], tag, to + i * stride + at);
    }
  }
}

// Handles the matrix if one side of it is a dense run of pixels with 2 to 4 channels.
template <class T, bool ToPixels>
bool try_pixels(CopyAxis pixels, CopyAxis channels, const T* from, T* to) {
  const int64_t size = sizeof(T);
  const int64_t pixel_stride = ToPixels ? pixels.to : pixels.from;
  if (channels.extent < 2 || channels.extent > 4 || pixel_stride != channels.extent * size ||
      pixels.extent < 16) {
    return false;
  }
  const auto run = channels.extent == 2   ? transpose_pixels<T, 2, ToPixels>
                   : channels.extent == 3 ? transpose_pixels<T, 3, ToPixels>
                                          : transpose_pixels<T, 4, ToPixels>;
  run(pixels.extent, (ToPixels ? channels.from : channels.to) / size, from, to);
  return true;
}

template <class T>
void transpose(const CopyAxis* axes, const std::byte* source, std::byte* destination) {
  const T* from = reinterpret_cast<const T*>(source);
  T* to = reinterpret_cast<T*>(destination);
  if constexpr (sizeof(T) == 1 || sizeof(T) == 4) {
    if (axes[0].extent == 1 && axes[2].extent == 1 &&
        (try_pixels<T, true>(axes[1], axes[3], from, to) ||
         try_pixels<T, false>(axes[3], axes[1], from, to))) {
      return;
    }
  }
  transpose_blocks(axes, from, to);
}

}  // namespace

void transpose_plane(const CopyAxis* axes, int64_t size, const std::byte* from, std::byte* to) {
  const auto run = size == 1   ? transpose<uint8_t>
                   : size == 2 ? transpose<uint16_t>
                   : size == 4 ? transpose<uint32_t>
                               : transpose<uint64_t>;
  run(axes, from, to);
}

}  // namespace forerun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
void forerun::kernels::transpose_plane(const CopyAxis* axes, int64_t size, const std::byte* from,
                                       std::byte* to) {
  FORERUN_DISPATCH(transpose_plane)(axes, size, from, to);
}
#endif
