#include "kernels/conv/depthwise.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "core/sizes.h"
#include "kernels/elementwise/activation.h"
#include "kernels/gemm/panel.h"

#define HWY_TARGET_INCLUDE "kernels/conv/depthwise.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE {
namespace {

// One vector of channels, which is whole unless `Partial`. It clamps; other activations come after.
template <bool Partial>
struct Column {
  const DepthwiseOperands& in;
  int64_t first;
  int64_t count;

  HWY_INLINE Vector read(const float* from) const {
    return Partial ? load_first(from, count) : load(from);
  }
  HWY_INLINE Vector at(const float* pixel) const { return read(pixel + first); }
  HWY_INLINE Vector bias() const { return in.bias != nullptr ? at(in.bias) : splat(0); }
  HWY_INLINE void finish(Vector sum, float* pixel, Vector low, Vector high) const {
    sum = at_most(at_least(sum, low), high);
    Partial ? store_first(sum, pixel + first, count) : store(sum, pixel + first);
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

// `Rows` output lines from `line` on. Each vector of channels walks along them with all its weights
// in registers, loads each input once, and carries the sums of the outputs that it has begun. With
// a dilation it takes the outputs from `phase` on that lie so far apart, and one line.
template <int Taps, int Stride, int Rows, int Vectors>
HWY_NOINLINE void slide(const WindowGeometry& window, const DepthwiseOperands& in, PictureLines x,
                        PictureLines y, int64_t line, int64_t phase) {
  constexpr int height = (Rows - 1) * Stride + Taps, begun = divide_up(Taps, Stride);
  // Masks cost nothing on AVX-512. Elsewhere the last vector overlaps the one before it.
  constexpr bool masked = HWY_TARGET <= HWY_AVX3;
  HWY_ALIGN static constexpr float zeros[Vectors * lanes] = {};
  const int64_t channels = in.channels, dilation = window[2].dilation, pitch = dilation * channels;
  const int64_t steps = divide_up(window[2].output - phase, dilation) + begun - 1;
  const int64_t left = phase - window[2].pad_before;
  const int64_t first_pixel = left >= 0 ? left : (left % dilation + dilation) % dilation;
  const auto width = static_cast<uint64_t>(window[2].input);
  const Vector low = lowest(in.activation), high = highest(in.activation);

  // A line of padding is one vector of zeros that is read again and again.
  const float* starts[height];
  int64_t strides[height];
  for (int r = 0; r < height; ++r) {
    const int64_t index = line * Stride - window[1].pad_before + r * dilation;
    const bool inside = index >= 0 && index < window[1].input;
    starts[r] = inside ? x.at<float>(index) + first_pixel * channels : nullptr;
    strides[r] = inside ? pitch : 0;
  }
  float* results[Rows];
  for (int q = 0; q < Rows; ++q) results[q] = y.at<float>(line + q) + phase * channels;

  for (int64_t c = 0; c < channels; c += Vectors * lanes) {
    const Column<masked> column{in, masked ? c : std::min(c, channels - Vectors * lanes),
                                std::min(lanes, channels - c)};
    Vector weights[Taps * Taps][Vectors], sums[Rows][begun][Vectors], bias[Vectors];
#pragma GCC unroll 2
    for (int v = 0; v < Vectors; ++v) {
#pragma GCC unroll 49
      for (int tap = 0; tap < Taps * Taps; ++tap) {
        weights[tap][v] = column.at(in.weights + tap * channels + v * lanes);
        // On a small picture, a walk is over before the processor has seen so many streams.
        if (v == 0) __builtin_prefetch(in.weights + tap * channels + c + 32);
      }
      bias[v] = in.bias != nullptr ? column.at(in.bias + v * lanes) : splat(0);
#pragma GCC unroll 16
      for (int i = 0; i < Rows * begun; ++i) sums[i / begun][i % begun][v] = bias[v];
    }
    const float* pixels[height];
#pragma GCC unroll 8
    for (int r = 0; r < height; ++r)
      pixels[r] = starts[r] != nullptr ? starts[r] + column.first : zeros;

    int64_t at = left, offset = (1 - begun) * pitch;
    for (int64_t step = 0; step < steps; ++step, offset += pitch) {
#pragma GCC unroll 2
      for (int j = 0; j < Stride; ++j, at += dilation) {
        if (HWY_UNLIKELY(static_cast<uint64_t>(at) >= width)) continue;
#pragma GCC unroll 16
        for (int read = 0; read < height * Vectors; ++read) {
          const int r = read / Vectors, v = read % Vectors;
          const Vector value = column.read(pixels[r] + v * lanes);
          if (v == Vectors - 1) pixels[r] += strides[r];
#pragma GCC unroll 16
          for (int i = 0; i < Rows * begun; ++i) {
            const int q = i / begun, age = i % begun, down = r - q * Stride,
                      across = age * Stride + j;
            if (down < 0 || down >= Taps || across >= Taps) continue;
            sums[q][age][v] = hn::MulAdd(value, weights[down * Taps + across][v], sums[q][age][v]);
          }
        }
      }
#pragma GCC unroll 2
      for (int i = 0; i < Rows * Vectors; ++i) {
        const int q = i / Vectors, v = i % Vectors;
        if (HWY_LIKELY(offset >= 0))
          column.finish(sums[q][begun - 1][v], results[q] + offset + v * lanes, low, high);
#pragma GCC unroll 8
        for (int age = begun - 1; age > 0; --age) sums[q][age][v] = sums[q][age - 1][v];
        sums[q][0][v] = bias[v];
      }
    }
  }
}

void add_residual(const DepthwiseOperands& in, int64_t line, int64_t length, float* y) {
  const Vector low = lowest(in.activation), high = highest(in.activation);
  const float* const residual = in.residual + line * length;
  for (int64_t at = 0; at < length; at += lanes) {
    const int64_t count = std::min(lanes, length - at);
    const Vector sum = load_some(y + at, count) + load_some(residual + at, count);
    store_some(at_most(at_least(sum, low), high), y + at, count);
  }
}

template <int Taps, int Stride, int Rows>
void slide_lines(const WindowGeometry& window, const DepthwiseOperands& in, PictureLines x,
                 PictureLines y, int64_t first, int64_t end) {
  const int64_t width = window[2].output, dilation = window[2].dilation;
  // A step takes whole lines of the L1 cache, though the weights then spill. Where a pixel is a
  // multiple of 512 bytes, the other half of a line would be gone by the next walk.
  constexpr int wide = HWY_TARGET == HWY_AVX2 && Taps < 7 ? 2 : 1;
  const bool is_wide = in.channels % (wide * lanes) == 0 || in.channels > 8 * lanes;
  const auto single = is_wide ? slide<Taps, Stride, 1, wide> : slide<Taps, Stride, 1, 1>;
  DepthwiseOperands own = in;
  if (in.residual != nullptr) own.activation = {};
  while (first < end) {
    const int64_t rows = dilation == 1 && first + Rows <= end ? Rows : 1;
    for (int64_t phase = 0; phase < std::min(dilation, width); ++phase)
      (rows > 1 ? slide<Taps, Stride, Rows, 1> : single)(window, own, x, y, first, phase);
    for (const int64_t done = first + rows; first < done; ++first) {
      if (in.residual != nullptr) add_residual(in, first, width * in.channels, y.at<float>(first));
      activate_pixels(in, y.at<float>(first), width);
    }
  }
}

}  // namespace

void depthwise_lines(const WindowGeometry& window, const DepthwiseOperands& in, PictureLines x,
                     PictureLines y, int64_t first, int64_t end) {
  // Two lines at once share their loads, where there are registers enough.
  constexpr int pair = HWY_TARGET <= HWY_AVX3 || HWY_ARCH_ARM_A64 ? 2 : 1;
  const int64_t taps = window[2].taps;
  const bool halves = window[2].stride == 2;
  const auto kernel = taps == 3   ? (halves ? slide_lines<3, 2, pair> : slide_lines<3, 1, pair>)
                      : taps == 5 ? (halves ? slide_lines<5, 2, 1> : slide_lines<5, 1, pair>)
                                  : (halves ? slide_lines<7, 2, 1> : slide_lines<7, 1, pair>);
  kernel(window, in, x, y, first, end);
}

void depthwise_rows(const GemmIndexing& indexing, const DepthwiseOperands& in, int64_t begin,
                    int64_t end) {
  constexpr int tile = 8, block = 8 * tile;
  const Vector low = lowest(in.activation), high = highest(in.activation);
  int64_t a_rows[block + tile], c_rows[block];
  for (; begin < end; begin += block) {
    const int64_t count = std::min<int64_t>(block, end - begin);
    indexing.locate(begin, count, a_rows, c_rows);
    std::fill_n(a_rows + count, tile, a_rows[0]);
    for (int64_t row = 0; row < count; row += tile) {
      for (int64_t c = 0; c < in.channels; c += lanes) {
        const Column<true> column{in, c, std::min(lanes, in.channels - c)};
        Vector sums[tile];
#pragma GCC unroll 8
        for (Vector& sum : sums) sum = column.bias();
        for (const Segment& segment : indexing.segments) {
          const Vector weight = column.at(in.weights + segment.b * in.channels);
#pragma GCC unroll 8
          for (int r = 0; r < tile; ++r) {
            sums[r] = hn::MulAdd(column.at(in.x + segment.a + a_rows[row + r]), weight, sums[r]);
          }
        }
#pragma GCC unroll 8
        for (int r = 0; r < tile; ++r) {
          if (row + r >= count) break;
          if (in.residual != nullptr) sums[r] += column.at(in.residual + c_rows[row + r]);
          column.finish(sums[r], in.y + c_rows[row + r], low, high);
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

namespace {

// So many pixels fill whole vectors, whatever their channels.
constexpr int64_t merged_pixels = 16;

// Whether runs of pixels are taken as one, to fill the vectors, as for a picture's colours.
bool merges_pixels(int64_t channels, int64_t width, int64_t stride) {
  return channels <= 4 && stride == 1 && width >= 2 * merged_pixels;
}

void depthwise_by_pixel(const GemmIndexing& indexing, const DepthwiseOperands& in,
                        Workers workers) {
  workers.for_ranges(indexing.rows(), depthwise_cost(indexing.total_depth(), in.channels),
                     [&](int64_t begin, int64_t end, int /*part*/) {
                       FORERUN_DISPATCH(depthwise_rows)(indexing, in, begin, end);
                     });
}

// From pixel `first` of each line on, `runs` runs of `pixels` are each taken as one pixel.
void depthwise_by_run(GemmIndexing indexing, DepthwiseOperands in, int64_t first, int64_t runs,
                      int64_t pixels, Workers workers) {
  const int64_t channels = std::exchange(in.channels, pixels * in.channels);
  std::vector<float> weights, bias;
  const auto repeat = [&](const float* from, std::vector<float>& to) {
    for (int64_t pixel = 0; pixel < pixels; ++pixel) to.insert(to.end(), from, from + channels);
  };
  int64_t tap = 0;
  for (Segment& segment : indexing.segments)
    repeat(in.weights + std::exchange(segment.b, tap++) * channels, weights);
  if (in.bias != nullptr) repeat(in.bias, bias);
  in.weights = weights.data();
  in.bias = in.bias != nullptr ? bias.data() : nullptr;
  in.x += first * channels;
  indexing.c_offset += first * channels;
  indexing.axes[3] = {runs, in.channels, in.channels};
  depthwise_by_pixel(indexing, in, workers);
}

}  // namespace

void depthwise(const GemmIndexing& indexing, const DepthwiseOperands& operands, Workers workers) {
  const auto [width, a_stride, c_stride] = indexing.axes[3];
  if (c_stride != operands.channels || !merges_pixels(c_stride, width, a_stride / c_stride)) {
    return depthwise_by_pixel(indexing, operands, workers);
  }
  const int64_t rest = width % merged_pixels;
  depthwise_by_run(indexing, operands, 0, width / merged_pixels, merged_pixels, workers);
  if (rest > 0) depthwise_by_run(indexing, operands, width - rest, 1, rest, workers);
}

bool slides_along_lines(const WindowGeometry& window, int64_t channels) {
  const auto& [deep, down, across] = static_cast<const std::array<WindowAxis, 3>&>(window);
  return deep.input == 1 && deep.output == 1 && deep.taps == 1 && deep.pad_before == 0 &&
         down.taps == across.taps && down.stride == across.stride &&
         down.dilation == across.dilation && across.stride <= 2 &&
         (across.dilation == 1 || (across.stride == 1 && across.output >= 4 * across.dilation)) &&
         (across.taps == 3 || across.taps == 5 || across.taps == 7) &&
         !merges_pixels(channels, across.output, across.stride) &&
         (active_isa() == Isa::avx512 || channels >= panel_kernels().lanes);
}

void depthwise_lines(const WindowGeometry& window, const DepthwiseOperands& operands,
                     PictureLines x, PictureLines y, int64_t first, int64_t end) {
  FORERUN_DISPATCH(depthwise_lines)(window, operands, x, y, first, end);
}

}  // namespace forerun::kernels
#endif
