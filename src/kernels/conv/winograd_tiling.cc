#include "kernels/conv/winograd_tiling.h"

#include <algorithm>

#include "core/sizes.h"
#include "kernels/cost.h"
#include "kernels/gemm/implicit_gemm.h"
#include "kernels/gemm/panel.h"
#include "kernels/gemm/panel_layout.h"

namespace forerun::kernels {
namespace {

using Method = WinogradMethod;

double real(int64_t count) { return static_cast<double>(count); }

// The cycles that one row of a product takes for each step of its depth.
double row_cycles(int64_t run, int64_t outputs, bool is_half) {
  return cycles::multiply_add * real(PanelLayout(1, outputs, run).count()) /
         real(panel_kernels().lanes * (is_half ? 2 : 1));
}

double cycles_of(const WinogradTiling& tiling, int64_t inputs, int64_t outputs, bool is_half) {
  const int64_t lanes = panel_kernels().lanes;
  const double tiles = real(tiling.tiles_per_picture()), slices = real(tiling.slice_count());
  const double depth = slices * real(inputs), words = is_half ? 0.5 : 1;
  const double products = tiles * (depth + cycles::tile_start / cycles::multiply_add / words) *
                          row_cycles(is_half ? 0 : inputs, outputs, is_half) *
                          cycles::short_product;
  const double weights = words * depth * real(outputs) * cycles::stream_weight;
  const double spread = slices * real(divide_up(inputs, lanes));
  const double transforms = (spread + real(divide_up(outputs, lanes))) * cycles::transform +
                            (is_half ? cycles::round_row + spread * cycles::round_vector : 0);
  const double point = std::max(products, weights) + tiles * transforms + cycles::kernel_call;
  return tiling.points * point + tiles * slices * cycles::locate_tile;
}

}  // namespace

WinogradMethod WinogradMethod::best(const WindowGeometry& window, int64_t inputs, int64_t outputs,
                                    bool is_grouped, bool is_half) {
  if (inputs < 4 || outputs <= 4 || window.taps() < 3 || window.input_pixels() == 0) return {};
  // It has to make up for larger weights and rounding errors, and for the short products of groups.
  const double least_gain = is_grouped ? 0.8 : 0.9;
  double least = least_gain * ImplicitGemm::terms_by_region(window) * real(inputs) *
                 (row_cycles(inputs, outputs, is_half) + (is_half ? cycles::narrow_term : 0));
  Method best;
  const auto consider = [&](Method method) {
    method.is_half = is_half;
    const double cost = cycles_of(WinogradTiling(method, window), inputs, outputs, is_half);
    if (cost >= least) return;
    least = cost;
    best = method;
  };
  const auto slides = [&](int axis) { return window[axis].stride == 1 && window[axis].taps >= 3; };
  if (is_grouped && window[0].taps > 1) return {};
  if (slides(1) && slides(2) && window[1].taps == 3 && window[2].taps == 3) {
    for (const Kind kind : {square_4_3, square_2_3}) consider({kind});
  }
  if (best.kind != direct || is_grouped) return best;
  for (const int axis : {2, 1, 0}) {
    if (!slides(axis)) continue;
    for (const Kind kind : {line_4_3, line_5_4, line_4_5}) consider({kind, axis});
  }
  return best;
}

WinogradTiling::WinogradTiling(WinogradMethod method, const WindowGeometry& geometry)
    : window(geometry), down(method.axis == 1 ? 0 : 1), across(method.axis) {
  constexpr int sides[] = {1, 4, 2, 4, 5, 4}, lengths[] = {1, 3, 3, 3, 4, 5};
  for (const int axis : {across, method.is_line() ? across : down}) {
    side[axis] = sides[method.kind];
    taps[axis] = lengths[method.kind];
  }
  points = static_cast<int>((side[down] + taps[down] - 1) * (side[across] + taps[across] - 1));
  // With a dilation, as many tiles interleave. The last few may have no outputs, and are left out.
  for (int axis = 0; axis < 3; ++axis) {
    const int64_t phases = side[axis] > 1 ? window[axis].dilation : 1, run = side[axis] * phases;
    tiles[axis] = window[axis].output / run * phases + std::min(phases, window[axis].output % run);
  }
  const auto step = [&](int axis, int64_t WindowAxis::*extent) {
    int64_t pixels = window[axis].dilation;
    while (++axis < 3) pixels *= window[axis].*extent;
    return pixels;
  };
  input_down = step(down, &WindowAxis::input);
  input_across = step(across, &WindowAxis::input);
  output_down = step(down, &WindowAxis::output);
  output_across = step(across, &WindowAxis::output);
}

int64_t WinogradTiling::slice_count() const {
  int64_t count = 1;
  for (int axis = 0; axis < 3; ++axis) count *= divide_up(window[axis].taps, taps[axis]);
  return count;
}

std::vector<WinogradTiling::Slice> WinogradTiling::slices() const {
  std::vector<Slice> all;
  for (int64_t z = 0; z < window[0].taps; z += taps[0]) {
    for (int64_t y = 0; y < window[1].taps; y += taps[1]) {
      for (int64_t x = 0; x < window[2].taps; x += taps[2]) {
        const Position first{z, y, x};
        all.push_back({first, first[across] + taps[across] <= window[across].taps});
      }
    }
  }
  return all;
}

void WinogradTiling::locate(int64_t first, std::span<Tile> located) const {
  Position at{}, phase{}, phases{};
  for (int axis = 2; axis >= 0; first /= tiles[axis--]) {
    phases[axis] = side[axis] > 1 ? window[axis].dilation : 1;
    phase[axis] = first % tiles[axis] % phases[axis];
    at[axis] = (first % tiles[axis] - phase[axis]) * side[axis] + phase[axis];
  }
  const auto inside = [&](int axis) {
    auto count = static_cast<int>(side[axis]);
    while (at[axis] + (count - 1) * phases[axis] >= window[axis].output) --count;
    return count;
  };
  int64_t picture = first;
  for (Tile& tile : located) {
    int64_t result = picture;
    for (int axis = 0; axis < 3; ++axis) result = result * window[axis].output + at[axis];
    tile = {at, picture, result, inside(down), inside(across), false};
    int axis = 2;
    for (; axis >= 0; --axis) {
      ++at[axis];
      if (++phase[axis] == phases[axis]) {
        at[axis] += (side[axis] - 1) * phases[axis];
        phase[axis] = 0;
      }
      if (at[axis] < window[axis].output) break;
      at[axis] = phase[axis] = 0;
    }
    if (axis < 0) ++picture;
  }
}

Position WinogradTiling::output(const Tile& tile, int y, int x) const {
  Position position = tile.first;
  position[down] += y * window[down].dilation;
  position[across] += x * window[across].dilation;
  return position;
}

}  // namespace forerun::kernels
