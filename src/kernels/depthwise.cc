#include "kernels/depthwise.h"

#include <algorithm>
#include <cmath>

#include "core/sizes.h"
#include "kernels/activation.h"
#include "kernels/panel.h"

#define HWY_TARGET_INCLUDE "kernels/depthwise.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE {
namespace {

// Bias, residual and clamp for one vector of channels. Other activations are applied afterwards.
// Without `Partial` the count is a whole vector.
template <bool Partial>
struct Column {
  const DepthwiseOperands& in;
  int64_t first;
  int64_t count;

  HWY_INLINE Vector at(const float* pixel) const {
    return Partial ? load_first(pixel + first, count) : load(pixel + first);
  }
  HWY_INLINE Vector bias() const { return in.bias != nullptr ? at(in.bias) : splat(0); }
  HWY_INLINE void finish(Vector sum, const float* residual, float* y, int64_t offset, Vector low,
                         Vector high) const {
    if (residual != nullptr) sum += at(residual + offset);
    sum = at_most(at_least(sum, low), high);
    Partial ? store_first(sum, y + offset + first, count) : store(sum, y + offset + first);
  }
};

HWY_INLINE Vector lowest(const Function& f) {
  return splat(f.kind == f.clamp ? f.alpha : -INFINITY);
}
HWY_INLINE Vector highest(const Function& f) {
  return splat(f.kind == f.clamp ? f.beta : INFINITY);
}

void activate_pixels(const DepthwiseOperands& in, float* y, int64_t pixels) {
  if (in.activation.kind == Function::clamp || in.activation.kind == Function::identity) return;
  activate(in.activation, y, pixels, in.channels, in.channels);
}

// The rows of the kernel that fall inside the picture, for one output line.
struct Lines {
  const float* x[16];
  const float* weights;
  int64_t count;
  const float* residual;
  float* y;
};

// One output line, in strips of `Strip` pixels whose sums stay in registers.
template <int Taps, int Stride, int Strip>
HWY_NOINLINE void slide(const WindowAxis& across, const DepthwiseOperands& in, const Lines& lines) {
  constexpr int reach = (Strip - 1) * Stride + Taps;
  // Masks cost nothing on AVX-512. Elsewhere the last vector overlaps the one before it.
  constexpr bool masked = HWY_TARGET <= HWY_AVX3;
  const int64_t channels = in.channels;
  const Vector low = lowest(in.activation), high = highest(in.activation);
  const float* const residual = lines.residual;
  float* const y = lines.y;
  for (int64_t first = 0; first < across.output; first += Strip) {
    const int64_t left = first * Stride - across.pad_before, kept = across.output - first;
    const auto below = [](int64_t n) { return (1U << std::clamp<int64_t>(n, 0, reach)) - 1; };
    const uint32_t inside = below(across.input - left) & ~below(-left);
    for (int64_t c = 0; c < channels; c += lanes) {
      const Column<masked> column{in, masked ? c : std::min(c, channels - lanes),
                                  std::min(lanes, channels - c)};
      Vector sums[Strip];
      const Vector bias = column.bias();
#pragma GCC unroll 8
      for (Vector& sum : sums) sum = bias;
      const float* kernel = lines.weights;
      for (int64_t line = 0; line < lines.count; ++line) {
        Vector weights[Taps];
#pragma GCC unroll 8
        for (int tap = 0; tap < Taps; ++tap, kernel += channels) weights[tap] = column.at(kernel);
        const float* pixel = lines.x[line] + left * channels;
#pragma GCC unroll 32
        for (int j = 0; j < reach; ++j, pixel += channels) {
          // The empty assembly keeps one running pointer, in place of a spilled offset for each j.
          asm("" : "+r"(pixel));
          if (HWY_UNLIKELY((inside >> j & 1) == 0)) continue;
          const Vector x = column.at(pixel);
#pragma GCC unroll 8
          for (int o = 0; o < Strip; ++o) {
            const int tap = j - o * Stride;
            if (tap >= 0 && tap < Taps) sums[o] = hn::MulAdd(x, weights[tap], sums[o]);
          }
        }
      }
      int64_t offset = first * channels;
#pragma GCC unroll 8
      for (int o = 0; o < Strip; ++o, offset += channels) {
        asm("" : "+r"(offset));
        if (HWY_LIKELY(o < kept)) column.finish(sums[o], residual, y, offset, low, high);
      }
    }
    activate_pixels(in, y + first * channels, std::min<int64_t>(kept, Strip));
  }
}

template <int Taps>
auto slide_for(const WindowAxis& across) {
  // Widths are mostly multiples of 7 or of 8.
  const bool by_seven = round_up(across.output, 7) < round_up(across.output, 8);
  if (across.stride == 1) return by_seven ? slide<Taps, 1, 7> : slide<Taps, 1, 8>;
  return by_seven ? slide<Taps, 2, 7> : slide<Taps, 2, 8>;
}

}  // namespace

void depthwise_lines(const WindowGeometry& window, const DepthwiseOperands& in, int64_t first,
                     int64_t end, int64_t ring) {
  const WindowAxis &down = window[1], &across = window[2];
  const auto kernel = across.taps == 3   ? slide_for<3>(across)
                      : across.taps == 5 ? slide_for<5>(across)
                                         : slide_for<7>(across);
  const int64_t x_line = across.input * in.channels, y_line = across.output * in.channels;
  for (int64_t line = first; line < end; ++line) {
    const int64_t top = line * down.stride - down.pad_before, offset = (line - first) * y_line;
    const int64_t first_tap = std::clamp<int64_t>(-top, 0, down.taps);
    Lines lines;
    lines.weights = in.weights + first_tap * across.taps * in.channels;
    lines.count = std::min(down.taps, down.input - top) - first_tap;
    lines.residual = in.residual != nullptr ? in.residual + offset : nullptr;
    lines.y = in.y + offset;
    for (int64_t i = 0; i < lines.count; ++i)
      lines.x[i] = in.x + (top + first_tap + i) % ring * x_line;
    kernel(across, in, lines);
  }
}

void depthwise_rows(const Sweep& sweep, const DepthwiseOperands& in, int64_t begin, int64_t end) {
  constexpr int tile = 8, block = 8 * tile;
  const Vector low = lowest(in.activation), high = highest(in.activation);
  int64_t a_rows[block + tile], c_rows[block];
  for (; begin < end; begin += block) {
    const int64_t count = std::min<int64_t>(block, end - begin);
    sweep.locate(begin, count, a_rows, c_rows);
    std::fill_n(a_rows + count, tile, a_rows[0]);
    for (int64_t row = 0; row < count; row += tile) {
      for (int64_t c = 0; c < in.channels; c += lanes) {
        const Column<true> column{in, c, std::min(lanes, in.channels - c)};
        Vector sums[tile];
#pragma GCC unroll 8
        for (Vector& sum : sums) sum = column.bias();
        for (const Segment& segment : sweep.segments) {
          const Vector weight = column.at(in.weights + segment.b * in.channels);
#pragma GCC unroll 8
          for (int r = 0; r < tile; ++r) {
            sums[r] = hn::MulAdd(column.at(in.x + segment.a + a_rows[row + r]), weight, sums[r]);
          }
        }
#pragma GCC unroll 8
        for (int r = 0; r < tile; ++r) {
          if (row + r < count)
            column.finish(sums[r], in.residual, in.y, c_rows[row + r], low, high);
        }
      }
    }
    const bool dense = c_rows[count - 1] - c_rows[0] == (count - 1) * in.channels;
    for (int64_t row = 0; row < (dense ? 1 : count); ++row) {
      activate_pixels(in, in.y + c_rows[row], dense ? count : 1);
    }
  }
}

}  // namespace forerun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace forerun::kernels {

void depthwise(const Sweep& sweep, const DepthwiseOperands& operands, Workers workers) {
  workers.for_ranges(sweep.rows(), depthwise_cost(sweep.total_depth(), operands.channels),
                     [&](int64_t begin, int64_t end, int /*part*/) {
                       FORERUN_DISPATCH(depthwise_rows)(sweep, operands, begin, end);
                     });
}

void depthwise(const WindowGeometry& window, int64_t batch, const DepthwiseOperands& operands,
               Workers workers) {
  const int64_t height = window[1].output, line = window[2].output * operands.channels;
  const auto run = [&](int64_t begin, int64_t end, int /*part*/) {
    for (int64_t picture = begin / height; begin < end; begin = ++picture * height) {
      DepthwiseOperands part = operands;
      part.x += picture * window.input_pixels() * operands.channels;
      part.y += begin * line;
      if (part.residual != nullptr) part.residual += begin * line;
      depthwise_lines(window, part, begin - picture * height,
                      std::min(end - picture * height, height));
    }
  };
  workers.for_ranges(batch * height, depthwise_cost(window.taps(), line), run);
}

bool slides_along_lines(const WindowGeometry& window, int64_t channels) {
  const auto& [deep, down, across] = static_cast<const std::array<WindowAxis, 3>&>(window);
  return deep.input == 1 && deep.output == 1 && deep.taps == 1 && deep.pad_before == 0 &&
         down.taps <= 16 && down.dilation == 1 && across.dilation == 1 && across.stride <= 2 &&
         (across.taps == 3 || across.taps == 5 || across.taps == 7) &&
         (active_isa() == Isa::avx512 || channels >= panel_kernels().lanes);
}

void depthwise_lines(const WindowGeometry& window, const DepthwiseOperands& operands, int64_t first,
                     int64_t end, int64_t ring) {
  FORERUN_DISPATCH(depthwise_lines)(window, operands, first, end, ring);
}

}  // namespace forerun::kernels
#endif
