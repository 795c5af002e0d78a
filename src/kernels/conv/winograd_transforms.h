// The vector loops of Winograd's method, for each kind of tile.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <span>

#include "kernels/conv/winograd_tiling.h"
#include "kernels/gemm/gemm.h"

namespace forerun::kernels {

// The transforms mix all pixels of a tile, so an output's rounding error follows the tile's largest
// values and not its own window's. This says whether, by their sums of squares, that error is
// within some 64 times the usual. It is not for a window of zeros, nor beside a NaN, an infinity or
// a "no data" value.
inline bool is_commensurate(float tile_energy, float window_energy) {
  constexpr float largest_ratio = 16384;
  return tile_energy <= std::min(largest_ratio * window_energy, std::numeric_limits<float>::max());
}

// One matrix for each point, with a row for each tile.
struct PointMatrices {
  float* data;
  int64_t row, plane;  // The floats from one row to the next, and from one matrix to the next.

  PointMatrices from_row(int64_t first) const { return {data + first * row, row, plane}; }
};

struct WinogradTransforms {
  struct Picture {
    const WinogradTiling& tiling;
    std::span<const WinogradTiling::Slice> slices;
    const float* x;
    const float* zeros;  // A pixel of padding.
    int64_t channels, pixel_stride;
  };

  // Between the planes of `count` floats of a slice's taps, in row-major order, and those of the
  // points, which lie `plane` apart. A null tap is zeros. The two may overlap, plane on plane.
  void (*spread_weights)(const float* const* taps, float* points, int64_t plane, int64_t count);
  void (*recover_weights)(const float* points, int64_t plane, float* const* taps, int64_t count);
  // Also finds the tiles that need the direct method.
  void (*spread_inputs)(const Picture& picture, std::span<WinogradTiling::Tile> tiles,
                        PointMatrices to);
  // Writes one panel's columns of the other tiles, clamped but not otherwise activated.
  void (*gather_outputs)(const WinogradTiling& tiling, std::span<const WinogradTiling::Tile> tiles,
                         PointMatrices from, PanelLayout::Panel panel, int64_t pitch,
                         const GemmOperands& operands);
};

const WinogradTransforms& winograd_transforms(WinogradMethod::Kind kind);

}  // namespace forerun::kernels
