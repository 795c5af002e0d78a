#include "kernels/conv/wide_depthwise.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/sizes.h"
#include "kernels/elementwise/activation.h"

#define HWY_TARGET_INCLUDE "kernels/conv/wide_depthwise.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE::wide {
namespace {

using Axis = WideDepthwise::Axis;
constexpr int64_t block = WideDepthwise::block_channels;
constexpr int tile = 8;

// The outputs of a patch along one axis, and the inputs that they read.
struct Span {
  Span(const Axis& axis, int64_t patch)
      : first(patch / axis.dilation * axis.most * axis.dilation + patch % axis.dilation),
        outputs(std::clamp<int64_t>(
            divide_up(axis.output - first + axis.dilation, axis.dilation) - 1, 0, axis.most)),
        inputs(outputs + axis.taps - 1) {}

  int64_t first, outputs, inputs;
};

HWY_INLINE void copy_pixel(const float* from, int64_t count, float* to) {
#pragma GCC unroll 4
  for (int64_t at = 0; at < block; at += lanes) {
    store(count > at ? load_some(from + at, std::min(lanes, count - at)) : splat(0), to + at);
  }
}

template <int Taps>
HWY_INLINE void add_taps(const float* x, const float* from, Vector (&sums)[tile]) {
  asm("" : "+r"(x));  // Or g++ would keep pixels for the next call, and spill the sums.
  Vector weights[Taps];
#pragma GCC unroll 4
  for (int tap = 0; tap < Taps; ++tap) weights[tap] = load(from + tap * block);
#pragma GCC unroll 16
  for (int pixel = 0; pixel < tile + Taps - 1; ++pixel) {
    const Vector value = pinned(load(x + pixel * block));
#pragma GCC unroll 4
    for (int tap = 0; tap < Taps; ++tap) {
      if (pixel >= tap && pixel - tap < tile)
        sums[pixel - tap] = pinned(hn::MulAdd(value, weights[tap], sums[pixel - tap]));
    }
  }
}

// One vector of the channels of a line, whose copy starts at `x`. `at` is its place in the result.
HWY_NOINLINE void convolve_line(const DepthwiseOperands& in, const Axis& along, int64_t rows,
                                const float* x, int64_t pitch, const float* weights, Vector bias,
                                int64_t at, int64_t outputs, int64_t count) {
  const bool clamps = in.activation.kind == Function::clamp;
  const Vector low = splat(clamps ? in.activation.alpha : -INFINITY),
               high = splat(clamps ? in.activation.beta : INFINITY);
  const int64_t taps = along.taps, step = along.y_step * along.dilation;
  for (; outputs > 0; outputs -= tile, x += tile * block) {
    Vector sums[tile];
#pragma GCC unroll 8
    for (Vector& sum : sums) sum = bias;
    for (int64_t row = 0; row < rows; ++row) {
      const float *pixel = x + row * pitch, *weight = weights + row * taps * block;
      for (int64_t left = taps; left >= 4; left -= 4, pixel += 4 * block, weight += 4 * block)
        add_taps<4>(pixel, weight, sums);
      if (taps % 4 == 3) add_taps<3>(pixel, weight, sums);
      if (taps % 4 == 2) add_taps<2>(pixel, weight, sums);
      if (taps % 4 == 1) add_taps<1>(pixel, weight, sums);
    }
#pragma GCC unroll 8
    for (int i = 0; i < tile; ++i, at += step) {
      if (i >= outputs) break;
      if (in.residual != nullptr) sums[i] += load_some(in.residual + at, count);
      store_some(at_most(at_least(sums[i], low), high), in.y + at, count);
    }
  }
}

// The operands are at the patch's picture and its first channel, of which it has `count`.
void convolve_patch(const DepthwiseOperands& in, const Axis& along, const Axis& aside,
                    int64_t patch, int64_t count, float* scratch) {
  const Span columns(along, patch % along.patches()), rows(aside, patch / along.patches());
  if (columns.outputs == 0 || rows.outputs == 0) return;
  float* to = scratch;
  for (int64_t row = 0; row < aside.taps; ++row) {
    for (int64_t column = 0; column < along.taps; ++column, to += block)
      copy_pixel(in.weights + row * aside.tap_step + column * along.tap_step, count, to);
  }
  const float* const copy = to;
  const int64_t width = round_up(columns.outputs, tile) + along.taps - 1;
  for (int64_t row = 0; row < rows.inputs; ++row) {
    const int64_t y = rows.first + row * aside.dilation - aside.pad_before;
    const int64_t end = y >= 0 && y < aside.input ? along.input : 0;
    int64_t x = columns.first - along.pad_before;
    for (int64_t column = 0; column < width; ++column, x += along.dilation, to += block) {
      const bool is_inside = x >= 0 && x < end;
      const float* const from = is_inside ? in.x + y * aside.x_step + x * along.x_step : in.x;
      is_inside ? copy_pixel(from, count, to) : copy_pixel(from, 0, to);
    }
  }
  for (int64_t row = 0; row < rows.outputs; ++row) {
    const int64_t at =
        (rows.first + row * aside.dilation) * aside.y_step + columns.first * along.y_step;
    for (int64_t lane = 0; lane < count; lane += lanes) {
      const int64_t some = std::min(lanes, count - lane);
      convolve_line(in, along, aside.taps, copy + row * width * block + lane, width * block,
                    scratch + lane, in.bias != nullptr ? load_some(in.bias + lane, some) : splat(0),
                    at + lane, columns.outputs, some);
    }
    if (in.activation.kind != Function::clamp)
      activate(in.activation, in.y + at, columns.outputs, count, along.y_step * along.dilation);
  }
}

}  // namespace
}  // namespace forerun::kernels::HWY_NAMESPACE::wide
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace forerun::kernels {

int64_t WideDepthwise::Axis::patches() const {
  return dilation * divide_up(divide_up(output, dilation), most);
}

bool WideDepthwise::suits(const WindowGeometry& window, int64_t channels) {
  const WindowAxis &deep = window[0], &along = window[window[1].taps > window[2].taps ? 1 : 2];
  // Pixels so far apart fall into few sets of the caches, which slows the kernel that slides.
  const bool crowds = channels % (along.taps >= 7 ? 256 : 1024) == 0;
  const bool pays =
      crowds ? along.taps >= 5 : along.taps >= 7 && !slides_along_lines(window, channels);
  return pays && deep.input == 1 && deep.output == 1 && deep.taps == 1 && deep.pad_before == 0 &&
         window[1].stride == 1 && window[2].stride == 1 && along.output >= 6 * along.dilation &&
         window[1].output >= window[1].dilation && window[2].output >= window[2].dilation &&
         2 * channels > block_channels;
}

WideDepthwise::WideDepthwise(const WindowGeometry& window, int64_t batch, int64_t channels)
    : along_{window[2], channels, channels, channels},
      aside_{window[1], window[2].input * channels, window[2].output * channels,
             window[2].taps * channels},
      batch_(batch) {
  if (aside_.taps > along_.taps) std::swap(along_, aside_);
  // Patches are large beside the margins that they repeat, and stay in the L2 cache.
  along_.most = aside_.output > 1 && aside_.taps > 1 ? 32 : 256;
  aside_.most =
      std::clamp<int64_t>(1024 / along_.most, 1, divide_up(aside_.output, aside_.dilation));
}

int64_t WideDepthwise::scratch_count() const {
  return block_channels * (along_.taps * aside_.taps +
                           (along_.most + along_.taps - 1) * (aside_.most + aside_.taps - 1));
}

void WideDepthwise::operator()(const DepthwiseOperands& in, PartScratch scratch,
                               Workers workers) const {
  const int64_t blocks = divide_up(in.channels, block_channels);
  const int64_t patches = along_.patches() * aside_.patches();
  const int64_t pixels = along_.output * aside_.output;
  const auto convolve = [&](int64_t at, int64_t end, int part) {
    for (; at < end; ++at) {
      const int64_t channel = at % blocks * block_channels, picture = at / blocks / patches;
      const int64_t result = picture * pixels * in.channels + channel;
      DepthwiseOperands own = in;
      own.x += picture * along_.input * aside_.input * in.channels + channel;
      own.weights += channel;
      own.y += result;
      if (in.bias != nullptr) own.bias += channel;
      if (in.residual != nullptr) own.residual += result;
      FORERUN_DISPATCH(wide::convolve_patch)
      (own, along_, aside_, at / blocks % patches, std::min(block_channels, in.channels - channel),
       scratch(part));
    }
  };
  workers.for_ranges(
      batch_ * patches * blocks,
      divide_up(pixels, patches) * depthwise_cost(along_.taps * aside_.taps, block_channels),
      convolve);
}

}  // namespace forerun::kernels
#endif
