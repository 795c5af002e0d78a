#include "kernels/integer/winograd.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/sizes.h"
#include "kernels/elementwise/activation.h"
#include "platform/memory.h"

#define HWY_TARGET_INCLUDE "kernels/integer/winograd.cc"
#include <hwy/foreach_target.h>

#include "kernels/gemm/panel-inl.h"
#include "kernels/integer/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE {

// Each of these is a transform along one axis.

HWY_INLINE Four<Shorts> spread_taps(Shorts a, Shorts b, Shorts c) {
  return {{a + a, a + c + b, a + c - b, c + c}};
}

HWY_INLINE Four<Shorts> spread_pixels(Shorts a, Shorts b, Shorts c, Shorts d) {
  return {{a - c, b + c, c - b, b - d}};
}

HWY_INLINE Words gather_sums(int output, const Four<Words>& products) {
  const auto& [a, b, c, d] = products.at;
  return output == 0 ? a + b + c : b - c - d;
}

// `from` is a panel of a `PackedFilter`, whose taps each have `count` vectors.
void transform_panel(const std::byte* from, int64_t count, std::byte* to) {
  for (int64_t at = 0; at < 2 * count; ++at) {
    const auto tap = [&](int index) HWY_ATTR {
      const auto factor =
          WideningDot::weights(load_quads(from + (index * count + at % count) * vector_bytes));
      return at < count ? factor.even : factor.odd;
    };
    const Four<Shorts> rows[] = {spread_taps(tap(0), tap(1), tap(2)),
                                 spread_taps(tap(3), tap(4), tap(5)),
                                 spread_taps(tap(6), tap(7), tap(8))};
    for (int x = 0; x < 4; ++x) {
      const Four<Shorts> column = spread_taps(rows[0].at[x], rows[1].at[x], rows[2].at[x]);
      for (int y = 0; y < 4; ++y) {
        hn::StoreU(column.at[y], shorts,
                   reinterpret_cast<int16_t*>(to + ((4 * y + x) * 2 * count + at) * vector_bytes));
      }
    }
  }
}

// Each place gets the even channels and then the odd ones.
void transform_tile(const uint8_t* const* pixels, int64_t channels, uint8_t flip, uint8_t* to,
                    size_t pitch) {
  for (const bool odd : {false, true}) {
    for_bytes(
        channels, [&](int64_t at, int64_t part) __attribute__((always_inline)) HWY_ATTR {
          const auto pixel = [&](int index) __attribute__((always_inline)) HWY_ATTR {
            const Bytes levels = load_first(bytes, pixels[index] + at, part) ^ hn::Set(bytes, flip);
            return hn::ShiftRightSame(hn::BitCast(shorts, levels), odd ? 8 : 0) &
                   hn::Set(shorts, 255);
          };
          const auto row = [&](int first) __attribute__((always_inline)) HWY_ATTR {
            return spread_pixels(pixel(first), pixel(first + 1), pixel(first + 2),
                                 pixel(first + 3));
          };
          const Four<Shorts> rows[] = {row(0), row(4), row(8), row(12)};
#pragma GCC unroll 4
          for (int x = 0; x < 4; ++x) {
            const Four<Shorts> column =
                spread_pixels(rows[0].at[x], rows[1].at[x], rows[2].at[x], rows[3].at[x]);
#pragma GCC unroll 4
            for (int y = 0; y < 4; ++y)
              store_first(hn::BitCast(bytes, column.at[y]), bytes, to + (4 * y + x) * pitch + at,
                          part);
          }
        });
    to += channels;
  }
}

struct Int16Words {
  static constexpr bool sums_floats = false;
  static HWY_INLINE Vector add(Vector a, Vector b, Vector sum) {
    return add_pairs(sum, hn::BitCast(shorts, a), hn::BitCast(shorts, b));
  }
};

// Each place of `count` tiles times that of a panel.
void multiply_tiles(const IntegerWinograd& plan, const IntegerWinograd::Panel& panel, int64_t count,
                    std::byte* scratch) {
  static constexpr Segment whole;
  const int64_t depth = plan.channels / 2, width = panel.vectors * lanes;
  int64_t a_rows[IntegerWinograd::most_tiles], c_rows[IntegerWinograd::most_tiles];
  for (int64_t row = 0; row < count; ++row) {
    a_rows[row] = row * depth;
    c_rows[row] = row * width;
  }
  PanelProduct product{.a_rows = a_rows,
                       .c_rows = c_rows,
                       .segments = {&whole, 1},
                       .depth = depth,
                       .columns = width,
                       .upcoming = reinterpret_cast<const float*>(panel.job.weights),
                       .upcoming_count = depth * width};
  for (int place = 0; place < IntegerWinograd::places; ++place) {
    product.a = reinterpret_cast<const float*>(scratch + plan.tiles_at + place * plan.tile_pitch);
    product.b = std::exchange(product.upcoming, product.upcoming + depth * width);
    product.c = reinterpret_cast<float*>(scratch + plan.products_at + place * plan.product_pitch);
    tiling::multiply<Int16Words, false>(product, count);
  }
}

// The sums of two rows of the result, from the products of `count` tiles that lie side by side.
void gather_tiles(const std::byte* products, size_t pitch, int64_t count,
                  const IntegerWinograd::Panel& panel, int32_t* sums) {
  const int64_t width = panel.vectors * lanes;
  for (int64_t tile = 0; tile < count; ++tile) {
    for (int64_t lane = 0; lane < width; lane += lanes, products += vector_bytes) {
      Four<Words> across[] = {four_times(hn::Zero(words)), four_times(hn::Zero(words))};
#pragma GCC unroll 4
      for (int y = 0; y < 4; ++y) {
        const std::byte* row = products + 4 * y * pitch;
        const Four<Words> places{{load_quads(row), load_quads(row + pitch),
                                  load_quads(row + 2 * pitch), load_quads(row + 3 * pitch)}};
        across[0].at[y] = gather_sums(0, places);
        across[1].at[y] = gather_sums(1, places);
      }
      const Words start = hn::LoadU(words, panel.job.start + lane);
#pragma GCC unroll 4
      for (int pixel = 0; pixel < 4; ++pixel) {
        const int y = pixel / 2, x = pixel % 2;
        hn::Store(hn::ShiftRight<2>(gather_sums(y, across[x])) + start, words,
                  sums + ((y * count + tile) * 2 + x) * width + lane);
      }
    }
  }
}

void transform_block(const IntegerWinograd& plan, const IntegerOperands& memory, int64_t image,
                     Interval block, std::byte* scratch) {
  const WindowAxis &down = plan.sizes.window[1], &across = plan.sizes.window[2];
  const uint8_t flip = flip_of(plan.sizes.x);
  const uint8_t zero = plan.sizes.run_time_levels > 0 ? memory.x_zeros[image] : plan.layer->x_zero;
  auto* const padding = reinterpret_cast<uint8_t*>(scratch);
  std::fill_n(padding, plan.channels, zero ^ flip);
  uint8_t* to = padding + plan.tiles_at;
  for (int64_t tile = block.begin; tile < block.end; ++tile, to += 2 * plan.channels) {
    const int64_t top = tile / plan.tiles_across * 2 - down.pad_before,
                  left = tile % plan.tiles_across * 2 - across.pad_before;
    const uint8_t* pixels[IntegerWinograd::places];
    for (int place = 0; place < IntegerWinograd::places; ++place) {
      const int64_t y = top + place / 4, x = left + place % 4;
      const bool inside = y >= 0 && y < down.input && x >= 0 && x < across.input;
      pixels[place] = inside
                          ? memory.x + ((image * down.input + y) * across.input + x) * plan.channels
                          : padding;
    }
    transform_tile(pixels, plan.channels, flip, to, plan.tile_pitch);
  }
}

void finish_block(const IntegerWinograd& plan, const IntegerOperands& memory, int64_t image,
                  Interval block, const IntegerWinograd::Panel& panel, std::byte* scratch) {
  const int64_t height = plan.sizes.window[1].output, width = plan.sizes.window[2].output;
  const PanelJob& job = panel.job;
  auto* const sums = reinterpret_cast<int32_t*>(scratch + plan.sums_at);
  for (int64_t tile = block.begin, count = 0; tile < block.end; tile += count) {
    const int64_t top = tile / plan.tiles_across * 2, left = tile % plan.tiles_across * 2;
    count = std::min(block.end - tile, plan.tiles_across - left / 2);
    gather_tiles(scratch + plan.products_at + (tile - block.begin) * panel.vectors * vector_bytes,
                 plan.product_pitch, count, panel, sums);
    for (int64_t y = top; y < std::min(top + 2, height); ++y) {
      const int64_t element =
          ((image * height + y) * width + left) * job.y_stride + panel.first_column;
      PanelRows rows{.count = std::min(2 * count, width - left),
                     .y = static_cast<std::byte*>(memory.y) + element * size_of(job.dtype)};
      if (job.sum != nullptr || job.adds_floats)
        rows.residual = memory.residual + element * size_of(plan.sizes.residual);
      if (plan.sizes.run_time_levels > 0) {
        rows.zeros = memory.x_zeros + image;
        rows.scales = memory.x_scales + image;
      }
      panel.finish(job, rows, 0, rows.count, sums + (y - top) * 2 * count * panel.vectors * lanes);
      if (job.leaves_activation())
        activate(job.activation, static_cast<float*>(rows.y), rows.count, job.columns,
                 job.y_stride);
    }
  }
}

// A piece is one share of the panels on one block of one image.
void run_piece(const IntegerWinograd& plan, const IntegerOperands& memory, int64_t piece,
               std::byte* scratch) {
  const int64_t share = piece % plan.shares, index = piece / plan.shares % plan.blocks,
                image = piece / plan.shares / plan.blocks;
  const Interval block{plan.tiles * index / plan.blocks, plan.tiles * (index + 1) / plan.blocks};
  transform_block(plan, memory, image, block, scratch);
  const int64_t panels = std::ssize(plan.panels);
  for (int64_t at = panels * share / plan.shares; at < panels * (share + 1) / plan.shares; ++at) {
    const IntegerWinograd::Panel& panel = plan.panels[at];
    multiply_tiles(plan, panel, block.end - block.begin, scratch);
    finish_block(plan, memory, image, block, panel, scratch);
  }
}

}  // namespace forerun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace forerun::kernels {

bool IntegerWinograd::suits(const IntegerLayer& layer, const Sizes& sizes) {
  // With more channels, four times a sum could pass the range of int32.
  constexpr int64_t least_channels = 32, most_channels = INT32_MAX / (4 * 9 * 255 * 128);
  const auto fits = [](const WindowAxis& axis) {
    return axis.taps == 3 && axis.stride == 1 && axis.dilation == 1 && axis.output >= 6;
  };
  const PackedFilter& filter = *layer.filter;
  const int64_t channels = filter.depth / 9;
  // Levels that come at run time must be those of `FitLevels`.
  const bool by_image = sizes.run_time_levels == sizes.images && sizes.y == DType::float32;
  return integer_features().pairs && fits(sizes.window[1]) && fits(sizes.window[2]) &&
         filter.groups == 1 && filter.shifts.empty() && channels % 4 == 0 &&
         channels >= least_channels && channels <= most_channels &&
         filter.outputs >= least_channels && (sizes.run_time_levels == 0 || by_image);
}

IntegerWinograd::IntegerWinograd(std::shared_ptr<const IntegerLayer> given,
                                 const Sizes& given_sizes, Workers workers, TakeMemory take)
    : layer(std::move(given)),
      sizes(given_sizes),
      channels(layer->filter->depth / 9),
      tiles_across(divide_up(sizes.window[2].output, 2)),
      tiles(tiles_across * divide_up(sizes.window[1].output, 2)) {
  const PackedFilter& filter = *layer->filter;
  const auto transformed = [](size_t bytes) { return bytes / 9 * 2 * places; };
  const bool is_first = filter.winograd == nullptr;
  if (is_first) filter.winograd = take(transformed(filter.byte_count()));
  for (int64_t index = 0; index < filter.layout.panels(); ++index) {
    const PanelLayout::Panel panel = filter.layout.panel(index);
    const int vectors = vectors_of(panel);
    std::byte* const weights = filter.winograd.get() + transformed(filter.offset(0, panel));
    const auto transform = FORERUN_DISPATCH(transform_panel);
    if (is_first) transform(filter.whole_panel(panel).data(), channels / 4 * vectors, weights);
    PanelJob job = layer->job(0, panel, sizes.y, sizes.residual);
    job.weights = weights;
    panels.push_back({job, panel_finisher(vectors, job), panel.first, vectors});
  }

  // A block repays fetching the weights, and its products stay near the L1 cache.
  blocks = divide_up(tiles, channels <= 128 ? 24 : most_tiles);
  const int64_t all_blocks = sizes.images * blocks, panel_count = std::ssize(panels);
  parts = workers.parts_for(all_blocks * panel_count, tiles / blocks * places * channels * 2);
  if (all_blocks % parts != 0 && all_blocks < 8 * int64_t{parts})
    shares = std::min<int64_t>(parts, panel_count);

  // The odd line keeps the places from falling into one set of the cache.
  const auto pitch = [](int64_t bytes) { return round_up(bytes, 2 * cache_line) + cache_line; };
  const int64_t room = divide_up(tiles, blocks),
                panel_bytes = panels[0].vectors * integer_features().vector_bytes;
  tile_pitch = pitch(room * 2 * channels);
  product_pitch = pitch(room * panel_bytes);
  tiles_at = pitch(channels);
  products_at = tiles_at + places * tile_pitch;
  sums_at = products_at + places * product_pitch;
  part_bytes = sums_at + 4 * product_pitch;
}

void IntegerWinograd::operator()(const IntegerOperands& memory) const {
  const int64_t pieces = sizes.images * blocks * shares;
  Workers::run_parts(parts, [&](int part) {
    for (int64_t piece = pieces * part / parts; piece < pieces * (part + 1) / parts; ++piece) {
      FORERUN_DISPATCH(run_piece)(*this, memory, piece, memory.scratch + part * part_bytes);
    }
  });
}

}  // namespace forerun::kernels
#endif
