#include "kernels/conv/winograd.h"

#include <algorithm>
#include <cmath>

#include "core/sizes.h"
#include "kernels/elementwise/activation.h"
#include "kernels/gemm/panel.h"

#define HWY_TARGET_INCLUDE "kernels/conv/winograd.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE {
namespace {

// The polynomials are evaluated at 0, p, -p, q, -q and infinity. These points give a quarter of the
// rounding error of the usual 1 and 2.
constexpr float p = 0.625F, q = 1.5F, pp = p * p, qq = q * q;

// Row i holds the coefficients of x (x^2 - p^2) (x^2 - q^2) with the factor of point i left out.
HWY_INLINE void spread_inputs(const Vector (&d)[6], Vector (&out)[6]) {
  const auto outer = [](Vector d0, Vector d2, Vector d4) HWY_ATTR {
    return hn::MulAdd(d0, splat(pp * qq), hn::NegMulAdd(d2, splat(pp + qq), d4));
  };
  const Vector even_p = hn::NegMulAdd(d[2], splat(qq), d[4]),
               odd_p = hn::NegMulAdd(d[1], splat(qq), d[3]);
  const Vector even_q = hn::NegMulAdd(d[2], splat(pp), d[4]),
               odd_q = hn::NegMulAdd(d[1], splat(pp), d[3]);
  out[0] = outer(d[0], d[2], d[4]);
  out[1] = hn::MulAdd(odd_p, splat(p), even_p);
  out[2] = hn::NegMulAdd(odd_p, splat(p), even_p);
  out[3] = hn::MulAdd(odd_q, splat(q), even_q);
  out[4] = hn::NegMulAdd(odd_q, splat(q), even_q);
  out[5] = outer(d[1], d[3], d[5]);
}

// The kernel's polynomial at each point, over the value there of that point's row above.
HWY_INLINE void spread_weights(const Vector (&g)[3], Vector (&out)[6]) {
  const Vector even_p = hn::MulAdd(g[2], splat(pp), g[0]),
               even_q = hn::MulAdd(g[2], splat(qq), g[0]);
  const Vector by_p = splat(1 / (2 * pp * (pp - qq))), by_q = splat(1 / (2 * qq * (qq - pp)));
  out[0] = g[0] * splat(1 / (pp * qq));
  out[1] = hn::MulAdd(g[1], splat(p), even_p) * by_p;
  out[2] = hn::NegMulAdd(g[1], splat(p), even_p) * by_p;
  out[3] = hn::MulAdd(g[1], splat(q), even_q) * by_q;
  out[4] = hn::NegMulAdd(g[1], splat(q), even_q) * by_q;
  out[5] = g[2];
}

// Output i is the sum over the points of point^i times the product there.
HWY_INLINE void gather_outputs(const Vector (&m)[6], Vector (&out)[4]) {
  const Vector even_p = m[1] + m[2], odd_p = m[1] - m[2], even_q = m[3] + m[4], odd_q = m[3] - m[4];
  out[0] = m[0] + even_p + even_q;
  out[1] = hn::MulAdd(odd_p, splat(p), odd_q * splat(q));
  out[2] = hn::MulAdd(even_p, splat(pp), even_q * splat(qq));
  out[3] = hn::MulAdd(odd_p, splat(pp * p), hn::MulAdd(odd_q, splat(qq * q), m[5]));
}

// The same three for tiles of side 2, on the points 0, 1, -1 and infinity.
HWY_INLINE void spread_inputs(const Vector (&d)[4], Vector (&out)[4]) {
  out[0] = d[0] - d[2];
  out[1] = d[2] + d[1];
  out[2] = d[2] - d[1];
  out[3] = d[3] - d[1];
}

HWY_INLINE void spread_weights(const Vector (&g)[3], Vector (&out)[4]) {
  out[0] = g[0];
  out[1] = (g[0] + g[2] + g[1]) * splat(0.5F);
  out[2] = (g[0] + g[2] - g[1]) * splat(0.5F);
  out[3] = g[2];
}

HWY_INLINE void gather_outputs(const Vector (&m)[4], Vector (&out)[2]) {
  out[0] = m[0] + m[1] + m[2];
  out[1] = m[1] - m[2] + m[3];
}

// Applies a transform down the columns and then along the rows of a square of vectors.
template <int In, int Out, void (*Transform)(const Vector (&)[In], Vector (&)[Out])>
HWY_INLINE void transform_square(const auto& read, const auto& write) {
  Vector half[In][Out];
#pragma GCC unroll 6
  for (int x = 0; x < In; ++x) {
    Vector column[In];
#pragma GCC unroll 6
    for (int y = 0; y < In; ++y) column[y] = read(y, x);
    Transform(column, half[x]);
  }
#pragma GCC unroll 6
  for (int y = 0; y < Out; ++y) {
    Vector row[In], result[Out];
#pragma GCC unroll 6
    for (int x = 0; x < In; ++x) row[x] = half[x][y];
    Transform(row, result);
#pragma GCC unroll 6
    for (int x = 0; x < Out; ++x) write(y, x, result[x]);
  }
}

struct Corner {
  int64_t picture, y, x;
};

Corner corner_of(const Winograd::Tiles& tiles, int64_t index, int side) {
  const int64_t wide = divide_up(tiles.across.output, side),
                high = divide_up(tiles.down.output, side);
  const int64_t tile = tiles.first + index, line = tile / wide;
  return {line / high, line % high * side, tile % wide * side};
}

// Bit 6 y + x is set where cell (y, x) of a square at (top, left) lies inside the picture.
uint64_t cells_inside(int64_t top, int64_t height, int64_t left, int64_t width) {
  uint64_t line = 0, cells = 0;
  for (int i = 0; i < 6; ++i) line |= uint64_t{left + i >= 0 && left + i < width} << i;
  for (int i = 0; i < 6; ++i) cells |= top + i >= 0 && top + i < height ? line << 6 * i : 0;
  return cells;
}

}  // namespace

// [9][plane] to [points][plane].
template <int Side>
void transform_weights(const float* from, float* to, int64_t plane) {
  for (int64_t i = 0; i < plane; i += lanes) {
    transform_square<3, Side + 2, spread_weights>(
        [&](int y, int x) HWY_ATTR { return load(from + (3 * y + x) * plane + i); },
        [&](int y, int x, Vector v) HWY_ATTR { store(v, to + ((Side + 2) * y + x) * plane + i); });
  }
}

// Writes [points][tiles][channels, up to whole vectors].
template <int Side>
void transform_inputs(const Winograd::Tiles& tiles, const float* input, int64_t channels,
                      float* to) {
  const int64_t line = tiles.across.input * channels, plane = tiles.plane;
  for (int64_t index = 0; index < tiles.count; ++index) {
    const Corner corner = corner_of(tiles, index, Side);
    const int64_t top = corner.y - tiles.down.pad_before, left = corner.x - tiles.across.pad_before;
    const uint64_t inside = cells_inside(top, tiles.down.input, left, tiles.across.input);
    const float* from = input + (corner.picture * tiles.down.input + top) * line + left * channels;
    for (int64_t c = 0; c < channels; c += lanes, to += lanes) {
      const int64_t count = std::min(lanes, channels - c);
      float* next = to;
      transform_square<Side + 2, Side + 2, spread_inputs>(
          [&](int y, int x) HWY_ATTR {
            return HWY_LIKELY(inside >> (6 * y + x) & 1)
                       ? load_some(from + y * line + x * channels + c, count)
                       : splat(0);
          },
          [&](int /*y*/, int /*x*/, Vector v) HWY_ATTR {
            store(v, next);
            next += plane;
          });
    }
  }
}

// Reads [points][tiles][columns, up to whole vectors], and writes those columns of the result.
template <int Side>
void transform_outputs(const Winograd::Tiles& tiles, const float* from, PanelLayout::Panel panel,
                       int64_t outputs, const GemmOperands& in) {
  const int64_t line = tiles.across.output * outputs, plane = tiles.plane;
  const bool clamps = in.activation.kind == Function::clamp;
  const Vector low = splat(clamps ? in.activation.alpha : -INFINITY);
  const Vector high = splat(clamps ? in.activation.beta : INFINITY);
  const float* const residual = in.residual;
  float* const result = in.c;
  for (int64_t index = 0; index < tiles.count; ++index) {
    const Corner corner = corner_of(tiles, index, Side);
    const uint64_t inside =
        cells_inside(corner.y, tiles.down.output, corner.x, tiles.across.output);
    const int64_t start =
        (corner.picture * tiles.down.output + corner.y) * line + corner.x * outputs + panel.first;
    for (int64_t c = 0; c < panel.columns; c += lanes, from += lanes) {
      const int64_t count = std::min(lanes, panel.columns - c);
      const Vector bias =
          in.bias != nullptr ? load_some(in.bias + panel.first + c, count) : splat(0);
      transform_square<Side + 2, Side, gather_outputs>(
          [&](int y, int x) HWY_ATTR { return load(from + ((Side + 2) * y + x) * plane); },
          [&](int y, int x, Vector sum) HWY_ATTR {
            if (HWY_UNLIKELY((inside >> (6 * y + x) & 1) == 0)) return;
            const int64_t at = start + y * line + x * outputs + c;
            sum += bias;
            if (residual != nullptr) sum += load_some(residual + at, count);
            store_first(at_most(at_least(sum, low), high), result + at, count);
          });
    }
    if (clamps || in.activation.kind == Function::identity) continue;
    for (int64_t y = 0; y < std::min<int64_t>(Side, tiles.down.output - corner.y); ++y) {
      activate(in.activation, result + start + y * line,
               std::min<int64_t>(Side, tiles.across.output - corner.x), panel.columns, outputs);
    }
  }
}

}  // namespace forerun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace forerun::kernels {
namespace {

// Enough tiles that each weight is used often once it is fetched, and few enough that their
// transforms stay in the L2 cache.
constexpr int64_t most_tiles = 30;

int64_t tiles_of(const WindowGeometry& window, int side) {
  return divide_up(window[1].output, side) * divide_up(window[2].output, side);
}

// An odd number of cache lines, so that the planes fall into different sets of the L1 cache.
int64_t plane_for(int64_t floats) { return (divide_up(floats, 16) | 1) * 16; }

}  // namespace

int Winograd::best_side(const WindowGeometry& window, int64_t inputs, int64_t outputs) {
  const auto is_three = [](const WindowAxis& axis) {
    return axis.taps == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  if (window.taps() != 9 || window[0].input != 1 || window[0].output != 1 || !is_three(window[1]) ||
      !is_three(window[2]) || inputs < 4 || outputs <= 4) {
    return 0;
  }
  // In cycles, with two multiply-adds of vectors in each, and 8 bytes of weights from memory.
  const int64_t lanes = panel_kernels().lanes;
  const int64_t vectors = divide_up(inputs, lanes) + divide_up(outputs, lanes);

  const double per_input =
      static_cast<double>(PanelLayout(1, outputs, inputs).count()) / static_cast<double>(2 * lanes);
  const auto cycles = [&](int side) {
    const int64_t points = (side + 2) * (side + 2), tiles = tiles_of(window, side);
    const double products = static_cast<double>(tiles * points * (inputs + 6)) * per_input * 1.1;
    return std::max(products, static_cast<double>(points * inputs * outputs) / 2) +
           static_cast<double>(points * (3 * tiles * vectors + 60));
  };
  const int side = cycles(4) <= cycles(2) ? 4 : 2;
  const double direct = static_cast<double>(window.output_pixels() * 9 * inputs) * per_input;
  return cycles(side) < 0.9 * direct ? side : 0;
}

Winograd::Winograd(int side, const WindowGeometry& window, int64_t batch, int64_t inputs,
                   int64_t outputs)
    : side_(side),
      points_((side + 2) * (side + 2)),
      down_(window[1]),
      across_(window[2]),
      inputs_(inputs),
      layout_(points_ * inputs, outputs, inputs),
      tiles_(batch * tiles_of(window, side)),
      blocks_(divide_up(tiles_, most_tiles)) {
  const int64_t block = divide_up(tiles_, blocks_);
  input_plane_ = plane_for(block * round_up(inputs, panel_kernels().lanes));
  output_plane_ = plane_for(block * round_up(layout_.widest(), panel_kernels().lanes));
}

void Winograd::transform_weights(const float* packed, float* transformed, Workers workers) const {
  const int64_t room = packed == transformed ? layout_.depth() : 9 * inputs_;
  const auto transform = [&](int64_t begin, int64_t end, int /*part*/) {
    for (int64_t index = begin; index < end; ++index) {
      const PanelLayout::Panel panel = layout_.panel(index);
      const auto weights = side_ == 4 ? FORERUN_DISPATCH(transform_weights<4>)
                                      : FORERUN_DISPATCH(transform_weights<2>);
      weights(packed + panel.first * room, transformed + panel.first * points_ * inputs_,
              inputs_ * panel.width);
    }
  };
  workers.for_ranges(layout_.panels(), layout_.depth() * layout_.widest(), transform);
}

void Winograd::operator()(const GemmOperands& operands, PartScratch scratch,
                          Workers workers) const {
  const int64_t cost = gemm_cost(tiles_ / blocks_, layout_.depth(), layout_.widest());
  workers.for_ranges(blocks_ * layout_.panels(), cost, [&](int64_t begin, int64_t end, int part) {
    run(operands, scratch(part), begin, end);
  });
}

// The units of work are the pairs (block of tiles, panel), in that order.
void Winograd::run(const GemmOperands& in, float* scratch, int64_t begin, int64_t end) const {
  const PanelKernels& kernels = panel_kernels();
  float* const spread = scratch;
  float* const products = scratch + points_ * input_plane_;
  const int64_t panels = layout_.panels(), row_length = round_up(inputs_, kernels.lanes);
  int64_t a_rows[most_tiles], c_rows[most_tiles];
  const Segment whole;
  for (int64_t unit = begin; unit < end; ++unit) {
    const int64_t block = unit / panels, first = tiles_ * block / blocks_;
    const int64_t count = tiles_ * (block + 1) / blocks_ - first;
    if (unit == begin || unit % panels == 0) {
      const auto inputs = side_ == 4 ? FORERUN_DISPATCH(transform_inputs<4>)
                                     : FORERUN_DISPATCH(transform_inputs<2>);
      inputs({down_, across_, first, count, input_plane_}, in.a, inputs_, spread);
    }
    const PanelLayout::Panel panel = layout_.panel(unit % panels);
    for (int64_t row = 0; row < count; ++row) {
      a_rows[row] = row * row_length;
      c_rows[row] = row * round_up(panel.width, kernels.lanes);
    }
    PanelProduct product{.a_rows = a_rows,
                         .c_rows = c_rows,
                         .segments = {&whole, 1},
                         .depth = inputs_,
                         .upcoming = in.b + panel.first * layout_.depth(),
                         .upcoming_count = inputs_ * panel.width};
    product.columns = panel.width;
    product.fold = panel.fold;
    for (int point = 0; point < points_; ++point) {
      product.a = spread + point * input_plane_;
      product.c = products + point * output_plane_;
      product.b = product.upcoming;
      product.upcoming += product.upcoming_count;
      kernels.multiply(product, count);
    }
    const auto outputs = side_ == 4 ? FORERUN_DISPATCH(transform_outputs<4>)
                                    : FORERUN_DISPATCH(transform_outputs<2>);
    outputs({down_, across_, first, count, output_plane_}, products, panel, layout_.columns(), in);
  }
}

}  // namespace forerun::kernels
#endif
