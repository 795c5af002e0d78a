// Chooses how a product is shared out among groups and threads.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "backends/gpu/device.h"
#include "backends/gpu/ops/product.h"

namespace forerun::gpu {

// A group computes [rows, columns] of the result, and takes `depth` of the sum at a time. That
// depth is cut into `slices`, and in each slice a thread has [thread_rows, thread_columns] to
// itself.
struct Tile {
  int rows, columns, depth;
  int thread_rows, thread_columns;
  int slices;
  // Estimates: the share of a core's peak, and the groups that a core holds at once.
  double efficiency;
  int resident;

  int threads() const { return rows / thread_rows * (columns / thread_columns) * slices; }
  // The quads of shared memory for a, whose rows are padded so that they start in different banks,
  // and for everything. The sums of the slices take the place of a and b at the end.
  int a_quads() const { return rows * (depth / 4 + 1); }
  int shared_quads() const {
    return std::max(a_quads() + depth * columns / 4, slices > 1 ? slices * rows * columns / 4 : 0);
  }
};

std::span<const Tile> tiles();

// Where tiles are too few to fill the device, the sum is also cut into parts, each for a group.
struct Tiling {
  const Tile* tile;
  int64_t parts;
  int64_t part_depth;
};

Tiling choose_tiling(const Product& product, const Traits& traits);

}  // namespace forerun::gpu
