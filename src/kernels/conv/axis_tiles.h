// The transforms of Winograd's method along one axis: each tile of a few places is multiplied by a
// small matrix, to or from one value for each point of the method.
#pragma once

#include <array>
#include <cstdint>

#include "core/function.h"
#include "core/threads/workers.h"

namespace forerun::kernels {

// The plain tensor is [outer, places, inner], and the tiled one [points, outer, tiles, dilation,
// inner]. Place j of tile t, in phase q of the dilation, is (t * step + j) * dilation + q - before.
// Places outside the tensor read as zeros, and are not written.
struct AxisTiles {
  static constexpr int largest = 8;
  using Matrix = std::array<std::array<float, largest>, largest>;  // [result][operand]

  Matrix matrix{};
  int points = 0;
  int span = 0;  // The places of a tile.
  int64_t step = 0, dilation = 1, before = 0;
  int64_t outer = 0, places = 0, tiles = 0, inner = 0;

  void split(const float* plain, float* tiled, Workers workers) const;
  // The tiles must not overlap.
  void join(const float* tiled, float* plain, const Function& activation, Workers workers) const;
};

}  // namespace forerun::kernels
