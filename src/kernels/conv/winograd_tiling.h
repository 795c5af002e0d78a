// Which of Winograd's methods a convolution takes, and how that cuts it into tiles.
//
// A method transforms one axis or two. A window that it does not cover, along those axes or the
// others, is cut into slices, which follow one another in the depth of the products.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <span>
#include <vector>

#include "kernels/conv/window_taps.h"

namespace forerun::kernels {

struct WinogradMethod {
  // Named for the outputs and the taps of a tile along an axis.
  enum Kind : uint8_t { direct, square_4_3, square_2_3, line_4_3, line_5_4, line_4_5 };

  Kind kind = direct;
  int axis = 2;          // Of a line. A square lies along height and width.
  bool is_half = false;  // Whether its products are of 16 bits.

  // The quickest on one picture. The batch plays no part, so a picture gives the same bits in any
  // batch, and a new one needs no new weights. The channels are those of a group, and groups take
  // only squares. With `is_half` the direct method is that on bfloat16.
  static WinogradMethod best(const WindowGeometry& window, int64_t inputs, int64_t outputs,
                             bool is_grouped, bool is_half);

  bool is_line() const { return kind >= line_4_3; }
  auto operator<=>(const WinogradMethod&) const = default;
};

struct WinogradTiling {
  struct Slice {
    Position first_tap;
    bool is_whole;  // The last along an axis may be filled up with taps of zero.
  };

  struct Tile {
    Position first;  // Its first output. The others lie a dilation apart.
    int64_t picture;
    int64_t result;     // The number of that output's pixel.
    int high, wide;     // How many outputs lie inside the result, down and across.
    bool needs_direct;  // Whether the transforms would change its results in kind.
  };

  WinogradTiling(WinogradMethod method, const WindowGeometry& geometry);

  int64_t tiles_per_picture() const { return tiles[0] * tiles[1] * tiles[2]; }
  int64_t slice_count() const;
  std::vector<Slice> slices() const;
  // Fills in the tiles from number `first` on.
  void locate(int64_t first, std::span<Tile> located) const;
  // Output (y, x) of a tile.
  Position output(const Tile& tile, int y, int x) const;

  WindowGeometry window;
  int down, across;  // The axes of a tile. A line has one output down.
  int points;
  // By axis: the outputs and taps of the method, and the tiles of a picture.
  Position side{1, 1, 1}, taps{1, 1, 1}, tiles{};
  // In pixels, from one cell of a tile to the next.
  int64_t input_down, input_across, output_down, output_across;
};

}  // namespace forerun::kernels
