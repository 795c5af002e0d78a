// A block of columns goes through the keys a few at a time, with a running softmax. Scores and
// results are held transposed, so that keys and values are read as they lie and no sum crosses
// lanes.
#include "core/sizes.h"
#include "kernels/gemm/gemm.h"
#include "kernels/language/attention_forms.h"

#define HWY_TARGET_INCLUDE "kernels/language/many_queries.cc"
#include <hwy/foreach_target.h>

#include "kernels/gemm/panel-inl.h"
#include "kernels/language/attention-inl.h"
#include "kernels/movement/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE::attention {
namespace {

constexpr int most_vectors = 3;
constexpr int64_t most_columns = most_vectors * lanes, block_keys = 64;
constexpr bool has_many_registers = HWY_TARGET <= HWY_AVX3 || HWY_ARCH_ARM_A64;

// Beside a score above `seen`, one that a mask has lowered by `hidden` has the weight 0.
constexpr float hidden = -1e19F, seen = -1e18F;

int64_t room_of_a_thread(const Attention& op) {
  return most_columns * (op.depth + op.width + 2 * block_keys) +
         round_up(block_keys * std::max(op.depth, op.width), 16);
}

// C = A B, plus C times `keep` for each column unless that is null. A has any strides.
struct TileProduct {
  const float* a;
  int64_t a_row, a_depth;
  const float* b;
  int64_t b_depth;
  int64_t depth;
  float* c;
  int64_t c_row;
  const float* keep = nullptr;
};

template <class Format, int Rows, int Vectors>
HWY_INLINE void tile(const TileProduct& p, int64_t first_row) {
  const float *a = p.a + first_row * p.a_row, *b = p.b;
  float* const c = p.c + first_row * p.c_row;
  Vector sums[Rows][Vectors];
#pragma GCC unroll 24
  for (int i = 0; i < Rows * Vectors; ++i) sums[i / Vectors][i % Vectors] = splat(0);
  for (int64_t k = 0; k < p.depth; ++k, a += p.a_depth, b += p.b_depth) {
    Vector row[Vectors];
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) row[v] = load(b + v * lanes);
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) {
      const Vector x = splat(a[r * p.a_row]);
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v) sums[r][v] = Format::add(x, row[v], sums[r][v]);
    }
  }
#pragma GCC unroll 24
  for (int i = 0; i < Rows * Vectors; ++i) {
    const int r = i / Vectors, v = i % Vectors;
    float* const to = c + r * p.c_row + v * lanes;
    store(
        p.keep != nullptr ? hn::MulAdd(load(to), load(p.keep + v * lanes), sums[r][v]) : sums[r][v],
        to);
  }
}

template <class Format, int Vectors>
HWY_NOINLINE void multiply(const TileProduct& product, int64_t rows) {
  constexpr int most_rows = has_many_registers || Vectors == 1 ? 8 : 12 / Vectors;
  const TileProduct p = product;
  int64_t row = 0;
  for (; row + most_rows <= rows; row += most_rows) tile<Format, most_rows, Vectors>(p, row);
  for (; most_rows > 4 && row + 4 <= rows; row += 4) tile<Format, 4, Vectors>(p, row);
  for (; row + 2 <= rows; row += 2) tile<Format, 2, Vectors>(p, row);
  if (row < rows) tile<Format, 1, Vectors>(p, row);
}

// In half precision, the keys of each head as [keys][pairs of depths], and then its values as
// [pairs of keys][width].
struct HalfHeads {
  static int64_t count(const Attention& op) {
    return op.is_half ? round_up(op.keys * op.depth / 2 + divide_up(op.keys, 2) * op.width, 16) : 0;
  }
  float* keys(int64_t head, int64_t first) const {
    return data + head * count(op) + first * op.depth / 2;
  }
  float* values(int64_t head, int64_t first) const {
    return keys(head, op.keys) + first / 2 * op.width;
  }

  void fill(int64_t head) const {
    const auto start = [&](const HeadVectors& vectors) {
      return static_cast<const float*>(vectors.data) + head / op.key_heads * vectors.item +
             head % op.key_heads * vectors.head;
    };
    int64_t rows[block_keys];
    for (int64_t key = 0; key < block_keys; ++key) rows[key] = key * op.key.step;
    for (int64_t first = 0; first < op.keys; first += block_keys) {
      half_kernels()->narrow_rows(start(op.key) + first * op.key.step, rows,
                                  std::min(block_keys, op.keys - first), op.depth,
                                  reinterpret_cast<uint16_t*>(keys(head, first)), op.depth);
    }
    half_kernels()->pair_rows(start(op.value), op.value.step, op.keys, op.width, values(head, 0));
  }

  const Attention& op;
  float* data;
};

template <int Vectors>
class ColumnBlock {
 public:
  ColumnBlock(const Attention& op, HalfHeads halves, int64_t item, int64_t head, int64_t first,
              int64_t count, float* scratch)
      : op_(op),
        halves_(halves),
        item_(item),
        head_(head),
        count_(count),
        queries_(scratch),
        results_(queries_ + op.depth * columns),
        scores_(results_ + op.width * columns),
        terms_(scores_ + block_keys * columns),
        widened_(terms_ + block_keys * columns) {
    // Spare lanes repeat the last column.
    for (int64_t c = 0; c < columns; ++c) {
      const Column& column = column_[c] =
          c < count ? Column(op, item, head, first + c) : column_[c - 1];
      largest_[c] = op.sinks != nullptr ? op.sinks[column.head] : -infinity;
      sum_[c] = op.sinks != nullptr ? 1 : 0;
    }
    transpose_in(queries_, op.depth, [&](int64_t c) { return column_[c].query; });
    for (float* at = queries_; at < results_; at += lanes) store(load(at) * splat(op.scale), at);
    if (op.is_half) half_kernels()->pair_rows(queries_, columns, op.depth, columns, queries_);
    std::fill_n(results_, op.width * columns, 0.0F);
  }

  void run() {
    const int64_t end = column_[columns - 1].end;
    for (int64_t key = column_[0].first; key < end; key += block_keys) {
      take_keys(key, std::min(block_keys, end - key));
    }
    for (float& sum : sum_) sum = Column::factor(op_, sum);
    for (float* row = results_; row < scores_; row += columns) {
#pragma GCC unroll 3
      for (int64_t c = 0; c < columns; c += lanes) store(load(row + c) * load(sum_ + c), row + c);
    }
    transposing::Block<float> block;
    for (int64_t first = 0; first < op_.width; first += transposing::block_side) {
      const int64_t length = std::min(transposing::block_side, op_.width - first);
      for (int64_t d = 0; d < length; ++d) block.columns[d] = results_ + (first + d) * columns;
      for (int64_t c = 0; c < count_; ++c) block.rows[c] = column_[c].result + first;
      transposing::transpose_block<float, lanes>(block, count_, length);
    }
  }

 private:
  static constexpr int64_t columns = Vectors * lanes;
  enum class Effect : uint8_t { none, some, hides_all };

  // Fills [length][columns] from the run of floats of each column.
  static void transpose_in(float* to, int64_t length, const auto& run_of) {
    transposing::Block<float> block;
    for (int64_t first = 0; first < length; first += transposing::block_side) {
      const int64_t count = std::min(transposing::block_side, length - first);
      for (int64_t c = 0; c < columns; ++c) block.columns[c] = run_of(c) + first;
      for (int64_t d = 0; d < count; ++d) block.rows[d] = to + (first + d) * columns;
      transposing::transpose_block<float, lanes>(block, count, columns);
    }
  }

  // Most blocks of a causal or a padding mask hide all their keys or none.
  Effect mask_effect(int64_t first, int64_t keys) const {
    if (op_.mask == nullptr) return Effect::none;
    const int64_t stride = op_.mask_strides[3], terms = stride == 0 ? 1 : keys;
    const int64_t whole = terms - terms % lanes;
    bool none = true, all = true;
    for (int64_t c = 0; c < count_ && (none || all); ++c) {
      all = all && largest_[c] > seen;
      if (c > 0 && column_[c].mask == column_[c - 1].mask) continue;
      const float* const mask = column_[c].mask + first * stride;
      auto are_zero = hn::FirstN(floats, lanes), are_hidden = are_zero;
      for (int64_t k = 0; k < whole; k += lanes) {
        are_zero = hn::And(are_zero, load(mask + k) == splat(0));
        are_hidden = hn::And(are_hidden, load(mask + k) <= splat(hidden));
      }
      none = none && hn::AllTrue(floats, are_zero);
      all = all && hn::AllTrue(floats, are_hidden);
      for (int64_t k = whole; k < terms; ++k) {
        none = none && mask[k] == 0;
        all = all && mask[k] <= hidden;
      }
    }
    return none ? Effect::none : all ? Effect::hides_all : Effect::some;
  }

  void add_mask(int64_t first, int64_t keys) {
    const int64_t stride = op_.mask_strides[3];
    const bool is_shared = op_.mask_strides[1] == 0 && op_.mask_strides[2] == 0;
    if (!is_shared && stride == 1)
      transpose_in(terms_, keys, [&](int64_t c) { return column_[c].mask + first; });
    for (int64_t at = 0; !is_shared && stride == 0 && at < keys * columns; ++at)
      terms_[at] = *column_[at % columns].mask;
    for (int64_t at = 0; at < keys * columns; at += lanes) {
      const Vector term =
          is_shared ? splat(column_[0].mask[(first + at / columns) * stride]) : load(terms_ + at);
      store(masked(op_, load(scores_ + at), term), scores_ + at);
    }
  }

  void hide_unseen(int64_t first, int64_t keys) {
    for (int64_t c = 0; c < columns; ++c) {
      const int64_t before = std::min(keys, column_[c].first - first);
      const int64_t after = std::max<int64_t>(0, column_[c].end - first);
      for (int64_t k = 0; k < before; ++k) scores_[k * columns + c] = -infinity;
      for (int64_t k = after; k < keys; ++k) scores_[k * columns + c] = -infinity;
    }
  }

  // Turns the scores into weights, and sets `keep` to what the earlier ones are worth now.
  void weigh(int64_t keys, float* keep) {
    Vector shift[Vectors], sum[Vectors];
#pragma GCC unroll 3
    for (int v = 0; v < Vectors; ++v) shift[v] = load(largest_ + v * lanes);
    float* const end = scores_ + keys * columns;
    for (const float* row = scores_; row < end; row += columns) {
#pragma GCC unroll 3
      for (int v = 0; v < Vectors; ++v) shift[v] = at_least(shift[v], load(row + v * lanes));
    }
#pragma GCC unroll 3
    for (int v = 0; v < Vectors; ++v) {
      const Vector before = load(largest_ + v * lanes);
      store(shift[v], largest_ + v * lanes);
      shift[v] = shift_for(shift[v]);
      store(quick_exp(before - shift[v]), keep + v * lanes);
      sum[v] = splat(0);
    }
    for (float* row = scores_; row < end; row += columns) {
#pragma GCC unroll 3
      for (int v = 0; v < Vectors; ++v) {
        const Vector weight = quick_exp(load(row + v * lanes) - shift[v]);
        store(weight, row + v * lanes);
        sum[v] += weight;
      }
    }
#pragma GCC unroll 3
    for (int v = 0; v < Vectors; ++v) {
      store(hn::MulAdd(load(sum_ + v * lanes), load(keep + v * lanes), sum[v]), sum_ + v * lanes);
    }
  }

  void score(int64_t first, int64_t keys) {
    if (op_.is_half) {
      const int64_t pairs = op_.depth / 2;
      return multiply<tiling::BFloat16Words, Vectors>(
          {halves_.keys(item_ * op_.key_heads + head_, first), pairs, 1, queries_, columns, pairs,
           scores_, columns},
          keys);
    }
    const FloatRows key = float_rows(op_, op_.key, item_, head_, first, keys, op_.depth, widened_);
    multiply<tiling::Float32Words, Vectors>(
        {key.data, key.stride, 1, queries_, columns, op_.depth, scores_, columns}, keys);
  }

  void mix(int64_t first, int64_t keys, const float* keep) {
    if (op_.is_half) {
      half_kernels()->pair_rows(scores_, columns, keys, columns, scores_);
      return multiply<tiling::BFloat16Words, Vectors>(
          {halves_.values(item_ * op_.key_heads + head_, first), 1, op_.width, scores_, columns,
           divide_up(keys, 2), results_, columns, keep},
          op_.width);
    }
    const FloatRows value =
        float_rows(op_, op_.value, item_, head_, first, keys, op_.width, widened_);
    multiply<tiling::Float32Words, Vectors>(
        {value.data, 1, value.stride, scores_, columns, keys, results_, columns, keep}, op_.width);
  }

  void take_keys(int64_t first, int64_t keys) {
    const Effect effect = mask_effect(first, keys);
    if (effect == Effect::hides_all) return;
    score(first, keys);
    for (int64_t at = 0; op_.softcap > 0 && at < keys * columns; at += lanes) {
      store(capped(op_, load(scores_ + at)), scores_ + at);
    }
    if (effect == Effect::some) add_mask(first, keys);
    if (first < column_[columns - 1].first || first + keys > column_[0].end)
      hide_unseen(first, keys);
    float keep[columns];
    weigh(keys, keep);
    mix(first, keys, keep);
  }

  const Attention& op_;
  HalfHeads halves_;
  int64_t item_, head_, count_;
  // All but the last are [rows][columns].
  float *queries_, *results_, *scores_, *terms_, *widened_;
  Column column_[columns];
  float largest_[columns], sum_[columns];
};

int64_t room_of_all(const Attention& op, Workers workers) {
  return workers.count() * room_of_a_thread(op) + op.batch * op.key_heads * HalfHeads::count(op);
}

void attend_blocks(const Attention& op, float* scratch, Workers workers) {
  const int64_t columns = op.queries * op.group(), vectors = divide_up(columns, lanes);
  const int64_t blocks = divide_up(vectors, most_vectors), room = room_of_a_thread(op);
  const HalfHeads halves{op, scratch + workers.count() * room};
  if (op.is_half) {
    workers.for_ranges(op.batch * op.key_heads, 2 * HalfHeads::count(op),
                       [&](int64_t head, int64_t end, int /*part*/) {
                         for (; head < end; ++head) halves.fill(head);
                       });
  }
  const auto attend = [&](int64_t begin, int64_t end, int part) HWY_ATTR {
    for (int64_t unit = begin; unit < end; ++unit) {
      const int64_t item = unit / blocks / op.key_heads, head = unit / blocks % op.key_heads;
      // Early queries see few keys, so they take turns with late ones.
      const int64_t turn = unit % blocks, block = turn % 2 == 0 ? turn / 2 : blocks - 1 - turn / 2;
      const int64_t first = vectors * block / blocks * lanes;
      const int64_t count = std::min(columns, vectors * (block + 1) / blocks * lanes) - first;
      float* const own = scratch + part * room;
      if (count > 2 * lanes) {
        ColumnBlock<3>(op, halves, item, head, first, count, own).run();
      } else if (count > lanes) {
        ColumnBlock<2>(op, halves, item, head, first, count, own).run();
      } else {
        ColumnBlock<1>(op, halves, item, head, first, count, own).run();
      }
    }
  };
  workers.for_ranges(op.batch * op.key_heads * blocks,
                     gemm_cost(op.keys, op.depth + op.width + 16, vectors * lanes / blocks),
                     attend);
}

}  // namespace
}  // namespace forerun::kernels::HWY_NAMESPACE::attention
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace forerun::kernels {

int64_t many_queries_room(const Attention& op, Workers workers) {
  return FORERUN_DISPATCH(attention::room_of_all)(op, workers);
}

void attend_many_queries(const Attention& op, float* scratch, Workers workers) {
  FORERUN_DISPATCH(attention::attend_blocks)(op, scratch, workers);
}

}  // namespace forerun::kernels
#endif
