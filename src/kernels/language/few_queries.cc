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

constexpr int64_t stretch = 256, most_columns = 9;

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

// A core reads memory faster from several places at once, so the next two loops go through the four
// quarters of a stretch side by side.

// The products of some queries with the keys.
template <int Columns>
HWY_NOINLINE void score(const Attention& op, const Column* columns, FloatRows key, int64_t keys,
                        float (*scores)[stretch]) {
  const int64_t depth = op.depth;
  const int64_t quarter = divide_up(keys, 4);
  for (int64_t k = 0; k < quarter; ++k) {
    const float* four[4];
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      four[i] = key.data + std::min(k + i * quarter, keys - 1) * key.stride;
    }
    Vector sums[Columns][4];
#pragma GCC unroll 12
    for (int i = 0; i < 4 * Columns; ++i) sums[i / 4][i % 4] = splat(0);
    for (int64_t d = 0; d < depth; d += lanes) {
#pragma GCC unroll 12
      for (int i = 0; i < 4 * Columns; ++i) {
        Vector& sum = sums[i % Columns][i / Columns];
        sum = hn::MulAdd(load(columns[i % Columns].query + d), load(four[i / Columns] + d), sum);
      }
    }
    const auto join = [](Vector a, Vector b) HWY_ATTR {
      return hn::InterleaveLower(floats, a, b) + hn::InterleaveUpper(floats, a, b);
    };
#pragma GCC unroll 3
    for (int c = 0; c < Columns; ++c) {
      const Vector all = join(join(sums[c][0], sums[c][2]), join(sums[c][1], sums[c][3]));
      float products[4];
      hn::StoreU(sum_of_blocks(floats, all), hn::Full128<float>(), products);
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) scores[c][k + i * quarter] = products[i];
    }
  }
}

// Some vectors of the weighted sums of the values.
template <int Columns, int Vectors>
HWY_INLINE void sum_vectors(const float (*weights)[stretch], FloatRows value, int64_t keys,
                            int64_t first, float* to, int64_t to_stride) {
  Vector sums[Columns][Vectors];
#pragma GCC unroll 12
  for (int i = 0; i < Vectors * Columns; ++i) sums[i / Vectors][i % Vectors] = splat(0);
  const int64_t quarter = keys / 4;
  for (int64_t turn = 0; turn < keys; ++turn) {
    const int64_t k = turn < 4 * quarter ? (turn & 3) * quarter + (turn >> 2) : turn;
#pragma GCC unroll 12
    for (int i = 0; i < Vectors * Columns; ++i) {
      const int c = i % Columns, v = i / Columns;
      sums[c][v] = hn::MulAdd(splat(weights[c][k]),
                              load(value.data + k * value.stride + first + v * lanes), sums[c][v]);
    }
  }
#pragma GCC unroll 12
  for (int i = 0; i < Vectors * Columns; ++i) {
    store(sums[i % Columns][i / Columns],
          to + i % Columns * to_stride + first + i / Columns * lanes);
  }
}

template <int Columns>
HWY_NOINLINE void sum_values(const float (*weights)[stretch], FloatRows value, int64_t keys,
                             int64_t width, float* to, int64_t to_stride) {
  int64_t at = 0;
  for (; at + 4 * lanes <= width; at += 4 * lanes)
    sum_vectors<Columns, 4>(weights, value, keys, at, to, to_stride);
  for (; at < width; at += lanes) sum_vectors<Columns, 1>(weights, value, keys, at, to, to_stride);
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

// Up to `most_columns` columns from `first_column` on, and one stretch of keys.
void attend_stretch(const Attention& op, int64_t item, int64_t head, int64_t first_column,
                    int64_t count, int64_t first, int64_t keys, float* records, float* widened) {
  const int64_t record = op.width + 16;
  Column columns[most_columns];
  for (int64_t c = 0; c < count; ++c) columns[c] = Column(op, item, head, first_column + c);
  alignas(64) float scores[most_columns][stretch];
  for (int64_t c = 0; c < count && keys < stretch; ++c) std::fill_n(scores[c], stretch, 0.0F);

  constexpr decltype(&score<1>) scorers[] = {score<1>, score<2>, score<3>};
  constexpr decltype(&sum_values<1>) summers[] = {sum_values<1>, sum_values<2>, sum_values<3>};
  const FloatRows key = float_rows(op, op.key, item, head, first, keys, op.depth, widened);
  for (int64_t c = 0; c < count; c += 3) {
    scorers[std::min<int64_t>(count - c, 3) - 1](op, columns + c, key, keys, scores + c);
  }
  for (int64_t c = 0; c < count; ++c) {
    weigh(op, columns[c], first, keys, scores[c], records + c * record + op.width);
  }
  const FloatRows value = float_rows(op, op.value, item, head, first, keys, op.width, widened);
  for (int64_t c = 0; c < count; c += 3) {
    summers[std::min<int64_t>(count - c, 3) - 1](scores + c, value, keys, op.width,
                                                 records + c * record, record);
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
