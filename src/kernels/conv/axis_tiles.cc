#include "kernels/conv/axis_tiles.h"

#include <algorithm>

#include "kernels/elementwise/activation.h"

#define HWY_TARGET_INCLUDE "kernels/conv/axis_tiles.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE {
namespace {

using Rows = std::array<float*, AxisTiles::largest>;

// Each row of `to` is a weighted sum of the rows of `from`. A null row is zeros, or is left out.
template <int Count>
HWY_INLINE void mix(const AxisTiles::Matrix& matrix, const Rows& from, const Rows& to, int results,
                    int64_t length) {
  for (int64_t at = 0; at < length; at += lanes) {
    const int64_t count = std::min(lanes, length - at);
    Vector operands[Count];
#pragma GCC unroll 8
    for (int i = 0; i < Count; ++i) {
      operands[i] = from[i] != nullptr ? load_some(from[i] + at, count) : splat(0);
    }
    for (int result = 0; result < results; ++result) {
      Vector sum = operands[0] * splat(matrix[result][0]);
#pragma GCC unroll 8
      for (int i = 1; i < Count; ++i) sum = hn::MulAdd(operands[i], splat(matrix[result][i]), sum);
      if (to[result] != nullptr) store_some(sum, to[result] + at, count);
    }
  }
}

template <int Count>
void mix_tiles(const AxisTiles& t, bool joins, float* plain, float* tiled, int64_t begin,
               int64_t end) {
  const int64_t point_stride = t.outer * t.tiles * t.dilation * t.inner;
  for (int64_t index = begin, tile = begin % t.tiles, line = begin / t.tiles; index < end;
       ++index) {
    const int64_t first = tile * t.step * t.dilation - t.before;
    // Away from the ends, all phases lie end to end on both sides.
    const bool is_inside = first >= 0 && first + t.span * t.dilation <= t.places;
    const int64_t phases = is_inside ? t.dilation : 1;
    for (int64_t phase = 0; phase < t.dilation; phase += phases) {
      Rows places{}, points{};
      for (int j = 0; j < t.span; ++j) {
        const int64_t place = first + j * t.dilation + phase;
        if (place >= 0 && place < t.places) places[j] = plain + (line * t.places + place) * t.inner;
      }
      for (int point = 0; point < t.points; ++point) {
        points[point] = tiled + point * point_stride + (index * t.dilation + phase) * t.inner;
      }
      mix<Count>(t.matrix, joins ? points : places, joins ? places : points,
                 joins ? t.span : t.points, phases * t.inner);
    }
    if (++tile == t.tiles) {
      tile = 0;
      ++line;
    }
  }
}

}  // namespace

// Tiles [begin, end), counted through all of `outer`.
void transform_tiles(const AxisTiles& t, bool joins, float* plain, float* tiled, int64_t begin,
                     int64_t end) {
  const int operands = joins ? t.points : t.span;
  const auto kernel = operands <= 6 ? mix_tiles<6> : operands == 7 ? mix_tiles<7> : mix_tiles<8>;
  kernel(t, joins, plain, tiled, begin, end);
}

}  // namespace forerun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace forerun::kernels {

void AxisTiles::split(const float* plain, float* tiled, Workers workers) const {
  workers.for_ranges(outer * tiles, 2 * points * dilation * inner,
                     [&](int64_t begin, int64_t end, int /*part*/) {
                       FORERUN_DISPATCH(transform_tiles)
                       (*this, false, const_cast<float*>(plain), tiled, begin, end);
                     });
}

void AxisTiles::join(const float* tiled, float* plain, const Function& activation,
                     Workers workers) const {
  // The results are activated a batch of tiles at a time, while they are in the L1 cache.
  const int64_t batch = 1 + 2048 / (step * dilation * inner);
  const auto start_of = [&](int64_t tile) {
    return (tile / tiles * places + tile % tiles * step * dilation) * inner;
  };
  workers.for_ranges(
      outer * tiles, 2 * points * dilation * inner, [&](int64_t begin, int64_t end, int /*part*/) {
        for (; begin < end; begin += batch) {
          const int64_t stop = std::min(end, begin + batch);
          FORERUN_DISPATCH(transform_tiles)
          (*this, true, plain, const_cast<float*>(tiled), begin, stop);
          activate(activation, plain + start_of(begin), 1, start_of(stop) - start_of(begin), 0);
        }
      });
}

}  // namespace forerun::kernels
#endif
