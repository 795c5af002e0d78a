#include "kernels/gemm/skip_zeros.h"

#include <bit>

#define HWY_TARGET_INCLUDE "kernels/gemm/skip_zeros.cc"
#include <hwy/foreach_target.h>

#include "kernels/gemm/panel-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE::skipping {
namespace {

constexpr int64_t width = tiling::most_vectors * lanes, line_floats = 16, longest_block = 64;
// Each multiply-add reads its weights from the L1 cache, which must hold a block of all the panels.
constexpr int most_panels =
    std::min<int>(tiling::registers * 3 / 4 / tiling::most_vectors, 128 / width);

// Bit k says whether x[k] is anything but zero.
HWY_INLINE uint64_t nonzeros(const float* x, int64_t count) {
  const auto zeros_of = [](Vector values) HWY_ATTR {
    uint8_t bytes[8] = {};
    hn::StoreMaskBits(floats, values == splat(0), bytes);
    return std::bit_cast<uint64_t>(bytes);
  };
  uint64_t zeros = 0;
  if (HWY_LIKELY(count == longest_block)) {
#pragma GCC unroll 16
    for (int64_t k = 0; k < longest_block; k += lanes) zeros |= zeros_of(load(x + k)) << k;
    return ~zeros;
  }
  for (int64_t k = 0; k < count; k += lanes)
    zeros |= zeros_of(load_some(x + k, std::min(lanes, count - k))) << k;
  return ~zeros & ((uint64_t{1} << count) - 1);
}

// Some of the depth, for all rows. Between blocks the sums wait in `held`.
struct Block {
  const float *a, *b;
  int64_t depth;
  bool is_first, is_last;
  const float* upcoming;
};

template <int Panels>
HWY_NOINLINE void multiply_block(const PanelProduct& p, int64_t rows, Block block, float* held) {
  constexpr int vectors = Panels * tiling::most_vectors;
  const int64_t stride = p.panel_stride,
                fetched_each = divide_up(block.depth * width, rows * line_floats) * line_floats;
  const float* const fetch_end = block.upcoming + block.depth * width;
  const float* panels[Panels];
  for (int panel = 0; panel < Panels; ++panel) panels[panel] = block.b + panel * stride;

  uint64_t next = nonzeros(block.a + p.a_rows[0], block.depth);
  for (int64_t row = 0; row < rows; ++row, held += vectors * lanes) {
    const float* const a = block.a + p.a_rows[row];
    uint64_t terms =
        std::exchange(next, nonzeros(block.a + p.a_rows[std::min(row + 1, rows - 1)], block.depth));
    for (int64_t at = 0; at < fetched_each && block.upcoming < fetch_end; at += line_floats) {
#pragma GCC unroll 8
      for (int panel = 0; panel < Panels; ++panel)
        __builtin_prefetch(block.upcoming + panel * stride, 0, 2);
      block.upcoming += line_floats;
    }
    Vector sums[1][vectors];
    if (block.is_first) {
      tiling::start(p, lanes, sums);
    } else {
#pragma GCC unroll 24
      for (int v = 0; v < vectors; ++v) sums[0][v] = load(held + v * lanes);
    }
    for (; terms != 0; terms &= terms - 1) {
      const auto k = static_cast<int64_t>(hwy::Num0BitsBelowLS1Bit_Nonzero64(terms));
      const Vector x = splat(a[k]);
#pragma GCC unroll 24
      for (int v = 0; v < vectors; ++v) {
        const float* const weights = panels[v / tiling::most_vectors] + k * width;
        sums[0][v] = hn::MulAdd(x, load(weights + v % tiling::most_vectors * lanes), sums[0][v]);
      }
    }
    if (block.is_last) {
      tiling::finish(p, p.c_rows + row, lanes, sums);
    } else {
#pragma GCC unroll 24
      for (int v = 0; v < vectors; ++v) store(sums[0][v], held + v * lanes);
    }
  }
}

template <int Panels = most_panels>
void multiply(const PanelProduct& p, int64_t rows) {
  if constexpr (Panels > 1) {
    if (p.columns < Panels * width) return multiply<Panels - 1>(p, rows);
  }
  HWY_ALIGN float held[block_rows * Panels * width];
  const int64_t fitting = cache_sizes().level1 * 3 / 4 / (Panels * width * int64_t{sizeof(float)});
  const int64_t step = std::clamp(fitting / lanes * lanes, lanes, longest_block);
  for (const Segment& segment : p.segments) {
    for (int64_t k = 0; k < p.depth; k += step) {
      const int64_t depth = std::min(step, p.depth - k);
      const float* const b = p.b + (segment.b + k) * width;
      const bool is_last = &segment == &p.segments.back() && k + depth == p.depth;
      multiply_block<Panels>(
          p, rows,
          {p.a + segment.a + k, b, depth, &segment == p.segments.data() && k == 0, is_last,
           is_last && p.upcoming != nullptr ? p.upcoming : b + depth * width},
          held);
    }
  }
}

// The samples lie along a diagonal of A.
float density(const PanelProduct& p, int64_t rows) {
  constexpr int64_t samples = 8;
  const int64_t count = std::min(p.depth, longest_block);
  const float* const a = p.a + p.segments[p.segments.size() / 2].a;
  int found = 0;
  for (int64_t i = 0; i < samples; ++i) {
    const int64_t row = rows * (2 * i + 1) / (2 * samples),
                  k = (p.depth - count) * i / (samples - 1);
    found += std::popcount(nonzeros(a + p.a_rows[row] + k, count));
  }
  return static_cast<float>(found) / static_cast<float>(samples * count);
}

bool are_finite(std::span<const float> weights) {
  const int64_t count = std::ssize(weights);
  Vector poison = splat(0);
  for (int64_t at = 0; at < count; at += lanes) {
    const Vector value = load_some(weights.data() + at, std::min(lanes, count - at));
    poison = hn::Or(poison, value * splat(0));
  }
  return hn::AllTrue(floats, poison == splat(0));
}

constexpr ZeroSkipping table{most_panels, multiply<>, density, are_finite};

}  // namespace

const ZeroSkipping& zero_skipping() { return table; }

}  // namespace forerun::kernels::HWY_NAMESPACE::skipping
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace forerun::kernels {

bool ZeroSkipping::pays(float density, int64_t panels, double rival) {
  const int64_t vectors_each = panel_kernels().most_columns / panel_kernels().lanes;
  const auto vectors = static_cast<double>(panels * vectors_each);
  const double term =
      std::max(cycles::multiply_add_latency, cycles::loading_multiply_add * (vectors + 2));
  return density * term + cycles::skipping_block * (vectors + 2) < rival * vectors;
}

const ZeroSkipping& zero_skipping() {
  static const ZeroSkipping& chosen = FORERUN_DISPATCH(skipping::zero_skipping)();
  return chosen;
}

}  // namespace forerun::kernels
#endif
