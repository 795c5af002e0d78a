#include "kernels/gemm/panel.h"

#define HWY_TARGET_INCLUDE "kernels/gemm/panel.cc"
#include <hwy/foreach_target.h>

#include "kernels/gemm/panel-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE {
namespace {

// The vectors run along the depth, and not across the columns.
void multiply_column(const PanelProduct& p, int64_t rows) {
  constexpr int tile = 8;
  const float bias = p.bias != nullptr ? *p.bias : 0;
  for (int64_t first = 0; first < rows; first += tile) {
    Vector sums[tile];
    const float* a[tile];
#pragma GCC unroll 8
    for (int r = 0; r < tile; ++r) {
      sums[r] = splat(0);
      a[r] = p.a + p.a_rows[std::min(first + r, rows - 1)];
    }
    for (const Segment& segment : p.segments) {
      const auto add = [&](int64_t k, const auto& read) HWY_ATTR {
        const Vector weights = read(p.b + segment.b + k);
#pragma GCC unroll 8
        for (int r = 0; r < tile; ++r)
          sums[r] = hn::MulAdd(read(a[r] + segment.a + k), weights, sums[r]);
      };
      int64_t k = 0;
      for (; k + lanes <= p.depth; k += lanes)
        add(k, [](const float* from) HWY_ATTR { return load(from); });
      if (k < p.depth)
        add(k, [&](const float* from) HWY_ATTR { return load_first(from, p.depth - k); });
    }
    HWY_ALIGN float totals[std::max<int64_t>(tile, lanes)];
    tiling::add_across(sums, totals);
    for (int64_t r = 0; r < std::min<int64_t>(tile, rows - first); ++r) {
      const int64_t at = p.c_rows[first + r];
      const float sum = totals[r] + bias + (p.residual != nullptr ? p.residual[at] : 0);
      p.c[at] = std::min(std::max(sum, p.low), p.high);
    }
  }
}

template <bool OneRow>
void multiply(const PanelProduct& p, int64_t rows) {
  if (p.fold == PanelProduct::lengthwise) return multiply_column(p, rows);
  tiling::multiply<tiling::Float32Words, OneRow>(p, rows);
}

constexpr PanelKernels kernels{lanes, lanes* tiling::most_vectors, tiling::folds, multiply<false>,
                               multiply<true>};

}  // namespace

const PanelKernels& panel_kernels() { return kernels; }

}  // namespace forerun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace forerun::kernels {

const PanelKernels& panel_kernels() {
  static const PanelKernels& chosen = FORERUN_DISPATCH(panel_kernels)();
  return chosen;
}

}  // namespace forerun::kernels
#endif
