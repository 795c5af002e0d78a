#include "kernels/integer/lone_row.h"

#include <algorithm>
#include <utility>

#include "core/sizes.h"
#include "platform/memory.h"

#define HWY_TARGET_INCLUDE "kernels/integer/lone_row.cc"
#include <hwy/foreach_target.h>

#include "kernels/integer/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE {

// Even and odd quads have sums of their own, to hide the latency of a product.
template <class Dot, int Vectors>
HWY_INLINE void run_panel(const LoneRow::Panel& panel, uint8_t* scratch) {
  const std::byte* weights = panel.weights;
  const uint8_t* x = scratch + panel.from;
  Words even[Vectors], odd[Vectors];
  const auto multiply = [&](Words(&sums)[Vectors]) __attribute__((always_inline)) HWY_ATTR {
    int32_t quad = 0;
    std::memcpy(&quad, x, sizeof quad);
    x += sizeof quad;
    const auto levels = Dot::levels(hn::Set(words, quad));
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v, weights += vector_bytes) {
      sums[v] = Dot::add(sums[v], levels, Dot::weights(load_quads(weights)));
    }
  };
#pragma GCC unroll 4
  for (int v = 0; v < Vectors; ++v) {
    even[v] = hn::LoadU(words, panel.start + v * lanes);
    odd[v] = hn::Zero(words);
  }
  if (panel.quads % 2 != 0) multiply(odd);
  for (int64_t pairs = panel.quads / 2; pairs > 0; --pairs) {
    multiply(even);
    multiply(odd);
  }
  Four<Words> steps = four_times(hn::Zero(words));
#pragma GCC unroll 4
  for (int v = 0; v < Vectors; ++v) {
    steps.at[v] =
        nearest(hn::MulAdd(hn::ConvertTo(floats, even[v] + odd[v]), load(panel.scales + v * lanes),
                           load(panel.biases + v * lanes)));
  }
  // The next panel writes over what is too much.
  const Narrowing narrowing({{1, panel.zero}, panel.lowest, panel.highest}, 0);
  hn::StoreU(narrowing.in_order(steps), bytes, scratch + panel.to);
}

HWY_INLINE void copy_flipped(const uint8_t* from, uint8_t flip, uint8_t* to, int64_t count) {
  for_bytes(count, [&](int64_t at, int64_t part) HWY_ATTR {
    store_first(load_first(bytes, from + at, part) ^ hn::Set(bytes, flip), bytes, to + at, part);
  });
}

template <class Dot>
void run_panels(const LoneRow& row, const uint8_t* x, uint8_t* y, uint8_t* scratch) {
  copy_flipped(x, row.x_flip, scratch, row.inputs);
  for (const LoneRow::Panel& panel : row.panels) {
    if (lanes == 16 && panel.vectors > 2) {
      panel.vectors == 4 ? run_panel<Dot, 4>(panel, scratch) : run_panel<Dot, 3>(panel, scratch);
    } else {
      panel.vectors == 2 ? run_panel<Dot, 2>(panel, scratch) : run_panel<Dot, 1>(panel, scratch);
    }
  }
  copy_flipped(scratch + row.result, row.y_flip, y, row.outputs);
}

void run_lone_row(const LoneRow& row, const uint8_t* x, uint8_t* y, uint8_t* scratch) {
  with_dot([&]<class Dot>(Dot) { run_panels<Dot>(row, x, y, scratch); });
}

}  // namespace forerun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace forerun::kernels {

bool LoneRow::takes(const IntegerLayer& layer) {
  return layer.levels && !layer.sum && !layer.may_overflow && layer.filter->shifts.empty();
}

// Rows pass to and fro between the halves of the scratch memory.
LoneRow::LoneRow(Layers given, DType x, DType y)
    : layers(std::move(given)),
      inputs(layers.front()->filter->depth),
      outputs(layers.back()->filter->outputs),
      x_flip(flip_of(x)),
      y_flip(flip_of(y)) {
  int64_t longest = inputs;
  for (const auto& layer : layers) longest = std::max(longest, layer->filter->outputs);
  const size_t half = round_up(longest, cache_line) + cache_line;
  scratch_bytes = 2 * half;
  for (const auto& layer : layers) {
    const size_t from = std::exchange(result, half - result);
    const PackedFilter& filter = *layer->filter;
    const ResultLevels& levels = *layer->levels;
    for (const PackedFilter::Panel& panel : filter.panels) {
      const auto column = static_cast<size_t>(panel.first_column);
      panels.push_back({filter.at(panel.offset), &layer->start[column], &layer->scales[column],
                        &layer->biases[column], filter.quads(), from, result + column,
                        panel.vectors, levels.zero, levels.lowest, levels.highest});
    }
  }
}

void LoneRow::operator()(const uint8_t* x, uint8_t* y, uint8_t* scratch) const {
  FORERUN_DISPATCH(run_lone_row)(*this, x, y, scratch);
}

}  // namespace forerun::kernels
#endif
