#include "backends/gpu/ops/tiling.h"

#include <algorithm>
#include <limits>

namespace forerun::gpu {
namespace {

constexpr Tile all_tiles[] = {
    {128, 128, 16, 8, 8, 1, 0.70, 2}, {128, 64, 16, 8, 8, 1, 0.66, 3},
    {64, 64, 16, 8, 4, 1, 0.56, 4},   {128, 32, 16, 8, 4, 1, 0.52, 4},
    {64, 32, 16, 4, 4, 1, 0.42, 6},   {32, 32, 64, 4, 4, 4, 0.38, 3},
    {16, 32, 128, 4, 4, 8, 0.32, 2},  {16, 16, 128, 4, 4, 16, 0.25, 3},
    {4, 16, 128, 4, 4, 32, 0.12, 4},

};

// Times in cycles of a core that has 128 multipliers.
constexpr double load_latency = 700;
constexpr double group_overhead = 1200;
constexpr double launch_overhead = 3500;

double estimate_cycles(const Product& product, const Tiling& tiling, int cores) {
  const Tile& tile = *tiling.tile;
  const int64_t groups = divide_up(product.rows, tile.rows) *
                         divide_up(product.columns, tile.columns) * product.batch.count() *
                         tiling.parts;
  const int64_t each = divide_up(groups, cores);
  const auto waves = static_cast<double>(divide_up(each, tile.resident));
  const auto steps = static_cast<double>(divide_up(tiling.part_depth, tile.depth));
  const double arithmetic = tile.rows * tile.columns * tile.depth / (128 * tile.efficiency);
  double cycles = waves * group_overhead +
                  steps * std::max(static_cast<double>(each) * arithmetic, waves * load_latency);
  if (tiling.parts > 1) {
    cycles +=
        launch_overhead + static_cast<double>(product.result_count() * tiling.parts) / (2 * cores);
  }
  return cycles;
}

}  // namespace

std::span<const Tile> tiles() { return all_tiles; }

Tiling choose_tiling(const Product& product, const Traits& traits) {
  // A driver that unrolls nothing makes up to 32 passes through loops for each unit of depth.
  const int64_t least_parts = divide_up(product.depth, traits.most_iterations / 64);
  Tiling best{};
  double best_cycles = std::numeric_limits<double>::infinity();
  for (const Tile& tile : all_tiles) {
    if (tile.threads() > traits.most_threads || 16 * tile.shared_quads() > traits.shared_bytes)
      continue;
    for (int64_t parts = least_parts; parts <= 64 * least_parts; parts += divide_up(parts, 3)) {
      const int64_t part_depth = round_up(divide_up(product.depth, parts), tile.depth);
      const Tiling tiling{&tile, divide_up(product.depth, part_depth), part_depth};
      const double cycles = estimate_cycles(product, tiling, traits.cores);
      if (cycles < best_cycles) {
        best = tiling;
        best_cycles = cycles;
      }
    }
  }
  return best;
}

}  // namespace forerun::gpu
