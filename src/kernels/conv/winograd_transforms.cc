#include "kernels/conv/winograd_transforms.h"

#include <cmath>

#define HWY_TARGET_INCLUDE "kernels/conv/winograd_transforms.cc"
#include <hwy/foreach_target.h>

#include "kernels/conv/toom_cook-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE {
namespace {

using Tile = WinogradTiling::Tile;
using Picture = WinogradTransforms::Picture;

// Applies one transform down the columns of a grid of vectors, and another along its rows.
template <int High, int NewHigh, int Wide, int NewWide,
          void (*Down)(const Vector (&)[High], Vector (&)[NewHigh]),
          void (*Across)(const Vector (&)[Wide], Vector (&)[NewWide])>
HWY_INLINE void transform_grid(const auto& read, const auto& write) {
  Vector half[Wide][NewHigh];
#pragma GCC unroll 8
  for (int x = 0; x < Wide; ++x) {
    Vector column[High];
#pragma GCC unroll 8
    for (int y = 0; y < High; ++y) column[y] = read(y, x);
    Down(column, half[x]);
  }
#pragma GCC unroll 8
  for (int y = 0; y < NewHigh; ++y) {
    Vector row[Wide], result[NewWide];
#pragma GCC unroll 8
    for (int x = 0; x < Wide; ++x) row[x] = half[x][y];
    Across(row, result);
#pragma GCC unroll 8
    for (int x = 0; x < NewWide; ++x) write(y, x, result[x]);
  }
}

HWY_INLINE float total_of(Vector sums) { return hn::GetLane(hn::SumOfLanes(floats, sums)); }

HWY_INLINE Vector add_squares(Vector sums, const float* pixel, int64_t channels) {
  for (int64_t c = 0; c < channels; c += lanes) {
    const Vector value = load_some(pixel + c, std::min(lanes, channels - c));
    sums = hn::MulAdd(value, value, sums);
  }
  return sums;
}

bool has_faint_window(const Picture& in, const Tile& tile, float tile_energy) {
  const WindowGeometry& window = in.tiling.window;
  const float* picture = in.x + tile.picture * window.input_pixels() * in.pixel_stride;
  for (int cell = 0; cell < tile.high * tile.wide; ++cell) {
    float energy = 0;
    for_each_tap(
        window, in.tiling.output(tile, cell / tile.wide, cell % tile.wide),
        [&](int64_t /*tap*/, int64_t pixel) HWY_ATTR {
          energy += total_of(add_squares(splat(0), picture + pixel * in.pixel_stride, in.channels));
          return !is_commensurate(tile_energy, energy);
        });
    if (!is_commensurate(tile_energy, energy)) return true;
  }
  return false;
}

template <class Down, class Across>
struct Transforms {
  static constexpr int high = Down::points, wide = Across::points;
  using Cells = const float* [high][wide];

  static void spread_weights(const float* const* taps, float* to, int64_t plane, int64_t count) {
    for (int64_t i = 0; i < count; i += lanes) {
      transform_grid<Down::taps, high, Across::taps, wide, Down::spread_weights,
                     Across::spread_weights>(
          [&](int y, int x) HWY_ATTR {
            const float* tap = taps[y * Across::taps + x];
            return tap != nullptr ? load(tap + i) : splat(0);
          },
          [&](int y, int x, Vector v) HWY_ATTR { store(v, to + (y * wide + x) * plane + i); });
    }
  }

  static void recover_weights(const float* from, int64_t plane, float* const* taps, int64_t count) {
    for (int64_t i = 0; i < count; i += lanes) {
      transform_grid<high, Down::taps, wide, Across::taps, Down::recover_weights,
                     Across::recover_weights>(
          [&](int y, int x) HWY_ATTR { return load(from + (y * wide + x) * plane + i); },
          [&](int y, int x, Vector v) HWY_ATTR {
            if (float* tap = taps[y * Across::taps + x]) store(v, tap + i);
          });
    }
  }

  // The pixels that one slice of a tile reads.
  static HWY_INLINE void locate(const Picture& in, const Tile& tile, const Position& first_tap,
                                Cells& cells) {
    const WinogradTiling& tiling = in.tiling;
    Position at;
    int64_t pixel = tile.picture;
#pragma GCC unroll 3
    for (int axis = 0; axis < 3; ++axis) {
      const WindowAxis& along = tiling.window[axis];
      at[axis] =
          tile.first[axis] * along.stride + first_tap[axis] * along.dilation - along.pad_before;
      pixel = pixel * along.input + at[axis];
    }
    const auto is_inside = [&](int axis, int cell) {
      const WindowAxis& along = tiling.window[axis];
      return static_cast<uint64_t>(at[axis] + cell * along.dilation) <
             static_cast<uint64_t>(along.input);
    };
    const int64_t down = tiling.input_down * in.pixel_stride,
                  across = tiling.input_across * in.pixel_stride;
    const bool has_plane = is_inside(3 - tiling.down - tiling.across, 0);
    const bool has_ends = is_inside(tiling.across, 0) && is_inside(tiling.across, wide - 1);
    for (int y = 0; y < high; ++y) {
      const bool has_line = has_plane && is_inside(tiling.down, y);
      const int64_t start = pixel * in.pixel_stride + y * down;
      if (HWY_LIKELY(has_line && has_ends)) {
#pragma GCC unroll 8
        for (int x = 0; x < wide; ++x) cells[y][x] = in.x + (start + x * across);
        continue;
      }
      for (int x = 0; x < wide; ++x) {
        cells[y][x] =
            has_line && is_inside(tiling.across, x) ? in.x + (start + x * across) : in.zeros;
      }
    }
  }

  // Gives the squares of all that it reads, summed by lane.
  static HWY_INLINE Vector spread_slice(const Cells& cells, int64_t channels, float* to,
                                        int64_t plane) {
    Vector squares[2] = {splat(0), splat(0)};
    const auto spread = [&](int64_t c, const auto& read) HWY_ATTR __attribute__((always_inline)) {
      float* next = to + c;
      transform_grid<high, high, wide, wide, Down::spread_inputs, Across::spread_inputs>(
          [&](int y, int x) HWY_ATTR {
            const Vector value = read(cells[y][x] + c);
            squares[(y + x) % 2] = hn::MulAdd(value, value, squares[(y + x) % 2]);
            return value;
          },
          [&](int /*y*/, int /*x*/, Vector v) HWY_ATTR {
            store(v, next);
            next += plane;
          });
    };
    int64_t c = 0;
    for (; c + lanes <= channels; c += lanes) {
      spread(c, [](const float* from) HWY_ATTR { return load(from); });
    }
    if (c < channels) {
      spread(c, [&](const float* from) HWY_ATTR { return load_first(from, channels - c); });
    }
    return squares[0] + squares[1];
  }

  // Along an axis, each window of a tile with so many outputs holds cell 0 or cell 1 of these.
  template <class Axis>
  static HWY_INLINE int anchor(int which, int outputs) {
    return which == 1 && outputs > Axis::taps ? Axis::outputs - 1
                                              : std::min(Axis::outputs, Axis::taps) - 1;
  }

  // A few cells nearly always show that no window is faint, which spares summing each.
  static void spread_inputs(const Picture& in, std::span<Tile> tiles, PointMatrices to) {
    constexpr int anchors_across = Across::outputs > Across::taps ? 2 : 1;
    constexpr int anchors = anchors_across * (Down::outputs > Down::taps ? 2 : 1);
    for (Tile& tile : tiles) {
      Vector all = splat(0), anchored[anchors];
#pragma GCC unroll 4
      for (Vector& sums : anchored) sums = splat(0);
      float* next = to.data;
      for (const WinogradTiling::Slice& slice : in.slices) {
        Cells cells;
        locate(in, tile, slice.first_tap, cells);
        all += spread_slice(cells, in.channels, next, to.plane);
        next += in.channels;
        if (!slice.is_whole) continue;
#pragma GCC unroll 4
        for (int i = 0; i < anchors; ++i) {
          const float* cell = cells[anchor<Down>(i / anchors_across, tile.high)]
                                   [anchor<Across>(i % anchors_across, tile.wide)];
          anchored[i] = add_squares(anchored[i], cell, in.channels);
        }
      }
      float least = INFINITY;
#pragma GCC unroll 4
      for (const Vector& sums : anchored) least = std::min(least, total_of(sums));
      const float energy = total_of(all);
      tile.needs_direct = !is_commensurate(energy, least) && has_faint_window(in, tile, energy);
      to.data += to.row;
    }
  }

  static void gather_outputs(const WinogradTiling& tiling, std::span<const Tile> tiles,
                             PointMatrices from, PanelLayout::Panel panel, int64_t pitch,
                             const GemmOperands& in) {
    const int64_t down = tiling.output_down * pitch, across = tiling.output_across * pitch;
    const bool clamps = in.activation.kind == Function::clamp;
    const Vector low = splat(clamps ? in.activation.alpha : -INFINITY);
    const Vector high_bound = splat(clamps ? in.activation.beta : INFINITY);
    const float* const residual = in.residual;
    float* const result = in.c;
    for (const Tile& tile : tiles) {
      const int64_t start = tile.result * pitch + panel.first;
      const int rows = tile.high, columns = tile.wide;
      for (int64_t c = 0; c < panel.columns && !tile.needs_direct; c += lanes) {
        const int64_t count = std::min(lanes, panel.columns - c);
        const Vector bias =
            in.bias != nullptr ? load_some(in.bias + panel.first + c, count) : splat(0);
        transform_grid<high, Down::outputs, wide, Across::outputs, Down::gather_outputs,
                       Across::gather_outputs>(
            [&](int y, int x)
                HWY_ATTR { return load(from.data + (y * wide + x) * from.plane + c); },
            [&](int y, int x, Vector sum) HWY_ATTR {
              if (HWY_UNLIKELY(y >= rows || x >= columns)) return;
              const int64_t at = start + y * down + x * across + c;
              sum += bias;
              if (residual != nullptr) sum += load_some(residual + at, count);
              store_first(at_most(at_least(sum, low), high_bound), result + at, count);
            });
      }
      from.data += from.row;
    }
  }

  static constexpr WinogradTransforms table{spread_weights, recover_weights, spread_inputs,
                                            gather_outputs};
};

}  // namespace

const WinogradTransforms& winograd_transforms(WinogradMethod::Kind kind) {
  using Line = ToomCook<1, 1>;
  static constexpr WinogradTransforms by_kind[] = {
      {},
      Transforms<ToomCook<4, 3>, ToomCook<4, 3>>::table,
      Transforms<ToomCook<2, 3>, ToomCook<2, 3>>::table,
      Transforms<Line, ToomCook<4, 3>>::table,
      Transforms<Line, ToomCook<5, 4>>::table,
      Transforms<Line, ToomCook<4, 5>>::table};
  return by_kind[kind];
}

}  // namespace forerun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace forerun::kernels {

const WinogradTransforms& winograd_transforms(WinogradMethod::Kind kind) {
  return FORERUN_DISPATCH(winograd_transforms)(kind);
}

}  // namespace forerun::kernels
#endif
