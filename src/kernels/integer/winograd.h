// An integer convolution of 3 by 3 taps by Winograd's F(2x2), for x86 without VNNI. Products of 16
// bits are nearly as quick as those of bytes there, and hold the transformed levels and weights.
// The weights' transform is doubled along each axis to stay whole, so the sums are exactly four
// times the direct ones, for 16 products in place of 36.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "kernels/integer/convolution.h"

namespace forerun::kernels {

struct IntegerWinograd {
  using Sizes = IntegerConvolution::Sizes;
  static constexpr int places = 16;          // Of a transformed tile.
  static constexpr int64_t most_tiles = 54;  // Of a block.

  // Whether it can compute the layer, and pays.
  static bool suits(const IntegerLayer& layer, const Sizes& sizes);

  // The first plan of a filter transforms it, into memory from `take`.
  IntegerWinograd(std::shared_ptr<const IntegerLayer> layer, const Sizes& sizes, Workers workers,
                  TakeMemory take);

  size_t scratch_bytes() const { return parts * part_bytes; }
  void operator()(const IntegerOperands& memory) const;

  struct Panel {
    PanelJob job;  // Its weights are [places][even and odd channels][quads][vectors].
    PanelFinisher finish;
    int64_t first_column;
    int vectors;
  };

  std::shared_ptr<const IntegerLayer> layer;
  Sizes sizes;
  int64_t channels;
  std::vector<Panel> panels;

  // Each image's tiles are cut into blocks, and the panels into shares for the threads.
  int64_t tiles_across, tiles, blocks, shares = 1;
  int parts = 1;
  // A part's memory holds a pixel of padding, the transformed tiles by place, their products with a
  // panel by place, and two rows of sums.
  size_t tile_pitch, product_pitch, tiles_at, products_at, sums_at, part_bytes;
};

}  // namespace forerun::kernels
