#include "kernels/gemm/attention.h"

#include <algorithm>

#include "core/sizes.h"
#include "kernels/gemm/gemm.h"
#include "kernels/gemm/panel.h"

#define HWY_TARGET_INCLUDE "kernels/gemm/attention.cc"
#include <hwy/foreach_target.h>

#include "kernels/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE {

// Turns a row of scores into exp(scale * score + mask - largest), and gives 1 over their sum. The
// row has room up to a whole number of vectors.
float weigh(float* scores, int64_t count, float scale, const float* mask, int64_t mask_stride) {
  Vector largest = splat(-infinity);
  const auto prepare = [&](int64_t i, int64_t some) HWY_ATTR {
    const Vector added = mask == nullptr    ? splat(0)
                         : mask_stride == 0 ? splat(*mask)
                         : some == lanes    ? load(mask + i)
                                            : load_first(mask + i, some);
    Vector score = hn::MulAdd(load(scores + i), splat(scale), added);
    if (some < lanes) score = hn::IfThenElse(hn::FirstN(floats, some), score, splat(-infinity));
    store(score, scores + i);
    largest = hn::Max(largest, score);
  };
  int64_t done = 0;
  for (; done + lanes <= count; done += lanes) prepare(done, lanes);
  if (done < count) prepare(done, count - done);

  largest = hn::MaxOfLanes(floats, largest);
  Vector sum = splat(0);
  for (int64_t i = 0; i < count; i += lanes) {
    const Vector weight = quick_exp(load(scores + i) - largest);
    store(weight, scores + i);
    sum += weight;
  }
  return count == 0 ? 0 : 1 / hn::GetLane(hn::SumOfLanes(floats, sum));
}

void scale_row(float* row, int64_t count, float factor) {
  for (int64_t i = 0; i < count; i += lanes) {
    const int64_t some = std::min(lanes, count - i);
    store_first(load_first(row + i, some) * splat(factor), row + i, some);
  }
}

}  // namespace forerun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace forerun::kernels {
namespace {

// So many queries are scored at a time.
constexpr int64_t block_rows = 24;

// The parts of one thread's scratch memory.
struct Room {
  explicit Room(const Attention& op)
      : keys(op.depth, op.keys), values(op.keys, op.width), row(round_up(op.keys, 16) | 16) {}

  int64_t count() const { return round_up(keys.count() + values.count() + block_rows * row, 16); }

  PanelLayout keys, values;
  int64_t row;  // The floats from one row of scores to the next: an odd number of cache lines.
};

void multiply(const float* a, int64_t a_stride, int64_t rows, const PanelLayout& layout,
              const float* b, float* c, int64_t c_stride) {
  int64_t a_rows[block_rows], c_rows[block_rows];
  for (int64_t row = 0; row < rows; ++row) {
    a_rows[row] = row * a_stride;
    c_rows[row] = row * c_stride;
  }
  const Segment whole;
  for (int64_t index = 0; index < layout.panels(); ++index) {
    const PanelLayout::Panel panel = layout.panel(index);
    panel_kernels().multiply({.a = a,
                              .a_rows = a_rows,
                              .c_rows = c_rows,
                              .segments = {&whole, 1},
                              .depth = layout.depth(),
                              .b = b + panel.first * layout.depth(),
                              .columns = panel.columns,
                              .c = c + panel.first},
                             rows);
  }
}

}  // namespace

int64_t Attention::scratch_count() const { return Room(*this).count(); }

void Attention::operator()(const AttentionOperands& in, PartScratch scratch,
                           Workers workers) const {
  const Room room(*this);
  const int64_t blocks = divide_up(queries, block_rows);
  const auto attend = [&](int64_t begin, int64_t end, int part) {
    float* const packed_keys = scratch(part);
    float* const packed_values = packed_keys + room.keys.count();
    float* const scores = packed_values + room.values.count();
    int64_t packed = -1;
    for (int64_t unit = begin; unit < end; ++unit) {
      const int64_t item = unit / blocks / heads, head = unit / blocks % heads;
      const int64_t first = unit % blocks * block_rows,
                    rows = std::min(block_rows, queries - first);
      if (const int64_t source = item * keys * key_heads + head / (heads / key_heads);
          source != packed) {
        room.keys.pack(in.key + source * depth, 1, key_heads * depth, packed_keys);
        room.values.pack(in.value + source * width, key_heads * width, 1, packed_values);
        packed = source;
      }
      const int64_t place = (item * queries + first) * heads + head;
      multiply(in.query + place * depth, heads * depth, rows, room.keys, packed_keys, scores,
               room.row);
      float factors[block_rows];
      for (int64_t row = 0; row < rows; ++row) {
        const int64_t at =
            item * mask_strides[0] + head * mask_strides[1] + (first + row) * mask_strides[2];
        factors[row] =
            FORERUN_DISPATCH(weigh)(scores + row * room.row, keys, scale,
                                    in.mask != nullptr ? in.mask + at : nullptr, mask_strides[3]);
      }
      float* const result = in.result + place * width;
      multiply(scores, room.row, rows, room.values, packed_values, result, heads * width);
      for (int64_t row = 0; row < rows; ++row) {
        FORERUN_DISPATCH(scale_row)(result + row * heads * width, width, factors[row]);
      }
    }
  };
  workers.for_ranges(batch * heads * blocks,
                     gemm_cost(std::min(queries, block_rows), depth + width + 16, keys), attend);
}

}  // namespace forerun::kernels
#endif
