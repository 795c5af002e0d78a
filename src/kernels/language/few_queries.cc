// The keys are cut into stretches, so that there is work for more threads than heads. Each stretch
// gives every column a largest score, a sum of weights and a sum of values, which are then joined.
#include "core/sizes.h"
#include "kernels/language/attention_forms.h"

#define HWY_TARGET_INCLUDE "kernels/language/few_queries.cc"
#include <hwy/foreach_target.h>

#include "kernels/language/attention-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE::attention {
namespace {

constexpr int64_t stretch = 64, most_columns = 8;

struct Sizes {
  explicit Sizes(const Attention& op)
      : columns(op.queries * op.group()),
        stretches(divide_up(op.window > 0 ? std::min(op.keys, op.window + op.queries) : op.keys,
                            stretch)),
        record(op.width + 16),
        records(op.batch * op.key_heads * stretches * columns * record),
        widened(op.cache_dtype == DType::float32 ? 0 : stretch * std::max(op.depth, op.width)) {}

  int64_t columns, stretches;
  int64_t record;  // The sum of values, and then the largest score and the sum of weights.
  int64_t records, widened;
};

int64_t room_for_stretches(const Attention& op, Workers workers) {
  const Sizes sizes(op);
  return sizes.records + workers.count() * sizes.widened;
}

template <class D>
HWY_INLINE hn::Vec<hn::Full128<float>> sum_of_blocks(D /*tag*/, hn::Vec<D> x) {
  if constexpr (hn::MaxLanes(D()) == 4) {
    return x;
  } else {
    const hn::Half<D> half;
    return sum_of_blocks(half, hn::LowerHalf(half, x) + hn::UpperHalf(half, x));
  }
}

// The products of a query with four keys.
HWY_INLINE void score_four(const float* query, const float* const (&keys)[4], int64_t depth,
                           float* to) {
  Vector sums[4] = {splat(0), splat(0), splat(0), splat(0)};
  for (int64_t d = 0; d < depth; d += lanes) {
    const Vector x = load(query + d);
#pragma GCC unroll 4
    for (int k = 0; k < 4; ++k) sums[k] = hn::MulAdd(x, load(keys[k] + d), sums[k]);
  }
  const auto join = [](Vector a, Vector b) HWY_ATTR {
    return hn::InterleaveLower(floats, a, b) + hn::InterleaveUpper(floats, a, b);
  };
  const Vector four = join(join(sums[0], sums[2]), join(sums[1], sums[3]));
  hn::StoreU(sum_of_blocks(floats, four), hn::Full128<float>(), to);
}

// Turns a column's products into weights, and notes their scale and their sum in its record.
void weigh(const Attention& op, const Column& column, int64_t first, int64_t keys, float* scores,
           float* totals) {
  const Vector seen_from = splat(static_cast<float>(column.first - first));
  const Vector seen_to = splat(static_cast<float>(std::min(keys, column.end - first)));
  Vector largest = splat(-infinity);
  for (int64_t k = 0; k < keys; k += lanes) {
    Vector score = capped(op, load(scores + k) * splat(op.scale));
    if (column.mask != nullptr) {
      score = masked(op, score,
                     op.mask_strides[3] == 0
                         ? splat(*column.mask)
                         : load_some(column.mask + first + k, std::min(lanes, keys - k)));
    }
    const Vector key = hn::Iota(floats, static_cast<float>(k));
    score = hn::IfThenElse(hn::And(key >= seen_from, key < seen_to), score, splat(-infinity));
    store(score, scores + k);
    largest = at_least(largest, score);
  }
  largest = hn::MaxOfLanes(floats, largest);
  const Vector shift = shift_for(largest);
  Vector sum = splat(0);
  for (int64_t k = 0; k < keys; k += lanes) {
    const Vector weight = quick_exp(load(scores + k) - shift);
    store(weight, scores + k);
    sum += weight;
  }
  totals[0] = hn::GetLane(largest);
  totals[1] = hn::GetLane(hn::SumOfLanes(floats, sum));
}

template <int Rows>
HWY_NOINLINE void sum_values(TileProduct p, int64_t width) {
  for (; width >= 4 * lanes; width -= 4 * lanes, p.b += 4 * lanes, p.c += 4 * lanes)
    tile<Rows, 4>(p, 0);
  for (; width > 0; width -= lanes, p.b += lanes, p.c += lanes) tile<Rows, 1>(p, 0);
}

HWY_INLINE void prefetch(const float* row, int64_t count) {
  for (int64_t at = 0; at < count; at += 16) __builtin_prefetch(row + at);
}

// Up to `most_columns` columns from `first_column` on, and one stretch of keys.
void attend_stretch(const Attention& op, int64_t item, int64_t head, int64_t first_column,
                    int64_t count, int64_t first, int64_t keys, float* records, float* widened) {
  const int64_t record = op.width + 16;
  Column columns[most_columns];
  for (int64_t c = 0; c < count; ++c) columns[c] = Column(op, item, head, first_column + c);
  alignas(64) float scores[most_columns][stretch];
  for (int64_t c = 0; c < count && keys < stretch; ++c) std::fill_n(scores[c], stretch, 0.0F);

  const FloatRows key = float_rows(op, op.key, item, head, first, keys, op.depth, widened);
  const bool in_place = op.cache_dtype == DType::float32;
  FloatRows value{};
  if (in_place) value = float_rows(op, op.value, item, head, first, keys, op.width, nullptr);
  for (int64_t k = 0; k < keys; k += 4) {
    const float* four[4];
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      four[i] = key.data + std::min(k + i, keys - 1) * key.stride;
      // The values are wanted next, and keys a little further on at once.
      if (in_place) prefetch(four[i] + 16 * key.stride, op.depth);
      if (in_place) prefetch(value.data + (k + i) * value.stride, op.width);
    }
    for (int64_t c = 0; c < count; ++c) score_four(columns[c].query, four, op.depth, scores[c] + k);
  }
  for (int64_t c = 0; c < count; ++c) {
    weigh(op, columns[c], first, keys, scores[c], records + c * record + op.width);
  }
  if (!in_place) value = float_rows(op, op.value, item, head, first, keys, op.width, widened);
  for (int64_t c = 0; c < count; c += 3) {
    const auto sum = count - c > 2 ? sum_values<3> : count - c == 2 ? sum_values<2> : sum_values<1>;
    sum({scores[c], stretch, 1, value.data, value.stride, keys, records + c * record, record},
        op.width);
  }
}

// `records` are those of one column, `step` apart.
void join_stretches(const Attention& op, const Column& column, float* records, int64_t count,
                    int64_t step) {
  const float sink = op.sinks != nullptr ? op.sinks[column.head] : -infinity;
  float largest = sink;
  for (int64_t s = 0; s < count; ++s) largest = std::max(largest, records[s * step + op.width]);
  const Vector shift = shift_for(splat(largest));
  float sum = hn::GetLane(quick_exp(splat(sink) - shift));
  for (int64_t s = 0; s < count; ++s) {
    float* const totals = records + s * step + op.width;
    totals[0] = hn::GetLane(quick_exp(splat(totals[0]) - shift));
    sum += totals[0] * totals[1];
  }
  const Vector factor = splat(Column::factor(op, sum));
  for (int64_t d = 0; d < op.width; d += lanes) {
    Vector total = splat(0);
    for (const float* record = records; record < records + count * step; record += step) {
      total = hn::MulAdd(load(record + d), splat(record[op.width]), total);
    }
    store(total * factor, column.result + d);
  }
}

void attend_stretches(const Attention& op, float* scratch, Workers workers) {
  const Sizes sizes(op);
  const int64_t step = sizes.columns * sizes.record;
  // The first key that any query of an item sees.
  const auto first_key = [&](int64_t item) HWY_ATTR { return Column(op, item, 0, 0).first; };
  const auto attend = [&](int64_t begin, int64_t end, int part) HWY_ATTR {
    for (int64_t unit = begin; unit < end; ++unit) {
      const int64_t item = unit / sizes.stretches / op.key_heads;
      const int64_t head = unit / sizes.stretches % op.key_heads;
      const int64_t first = first_key(item) + unit % sizes.stretches * stretch;
      const int64_t keys = std::min(stretch, op.span(item).keys - first);
      for (int64_t c = 0; keys > 0 && c < sizes.columns; c += most_columns) {
        attend_stretch(op, item, head, c, std::min(most_columns, sizes.columns - c), first, keys,
                       scratch + unit * step + c * sizes.record,
                       scratch + sizes.records + part * sizes.widened);
      }
    }
  };
  const int64_t heads = op.batch * op.key_heads;
  workers.for_ranges(heads * sizes.stretches,
                     stretch * (op.depth + op.width) * (4 + sizes.columns / 4), attend);
  const auto join = [&](int64_t begin, int64_t end, int /*part*/) HWY_ATTR {
    for (int64_t unit = begin; unit < end; ++unit) {
      const int64_t head = unit / sizes.columns, c = unit % sizes.columns,
                    item = head / op.key_heads;
      const int64_t count =
          std::min(sizes.stretches, divide_up(op.span(item).keys - first_key(item), stretch));
      join_stretches(op, Column(op, item, head % op.key_heads, c),
                     scratch + head * sizes.stretches * step + c * sizes.record, count, step);
    }
  };
  workers.for_ranges(heads * sizes.columns, sizes.stretches * sizes.record, join);
}

}  // namespace
}  // namespace forerun::kernels::HWY_NAMESPACE::attention
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace forerun::kernels {

int64_t few_queries_room(const Attention& op, Workers workers) {
  return FORERUN_DISPATCH(attention::room_for_stretches)(op, workers);
}

void attend_few_queries(const Attention& op, float* scratch, Workers workers) {
  FORERUN_DISPATCH(attention::attend_stretches)(op, scratch, workers);
}

}  // namespace forerun::kernels
#endif
