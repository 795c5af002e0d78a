#include "backends/cpu/language/cached_attention.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/fail.h"
#include "core/numbers.h"
#include "graph/graph.h"
#include "graph/ops/products.h"
#include "kernels/language/attention.h"
#include "kernels/language/rotate.h"

namespace forerun::cpu {
namespace {

using A = op::CachedAttention;

Types result_types(const A& op, const AttentionOperands& in) {
  std::array<ValueInfo, std::tuple_size_v<AttentionOperands>> values;
  std::array<const ValueInfo*, values.size()> given{};
  for (size_t index = 0; index < in.size(); ++index) {
    if (!in[index].allocated()) continue;
    values[index].type = Type::of(in[index]);
    given[index] = &values[index];
  }
  try {
    return op.infer(Operands(given));
  } catch (const Error& error) {
    // The model was consistent as far as could be seen at load, so the inputs are at fault.
    throw Error(Error::Kind::usage, error.what());
  }
}

std::byte* step_of(const Tensor& cache, int64_t item, int64_t head, int64_t step) {
  const Strides& strides = cache.strides();
  return static_cast<std::byte*>(cache.data()) +
         (item * strides[0] + head * strides[1] + step * strides[2]) * size_of(cache.dtype());
}

// Steps [first, end) of one item.
void clear_steps(const Tensor& cache, int64_t item, int64_t first, int64_t end) {
  for (int64_t head = 0; first < end && head < cache.shape()[1]; ++head) {
    std::memset(step_of(cache, item, head, first), 0,
                (end - first) * cache.shape()[3] * size_of(cache.dtype()));
  }
}

// The items of a cache in the order that beam search has chosen.
Tensor reordered(const Tensor& past, const Ints& beams) {
  Shape shape = past.shape();
  const int64_t items = std::exchange(shape[0], std::ssize(beams));
  bool stays = items == shape[0];
  for (int64_t item = 0; item < shape[0]; ++item) stays = stays && beams[item] == item;
  if (stays) return past;
  Tensor result(past.dtype(), shape);
  for (int64_t item = 0; item < shape[0] && shape[2] > 0; ++item) {
    if (beams[item] < -items || beams[item] >= items) {
      misuse("the beam {} is out of range for a batch of {}", beams[item], items);
    }
    const Tensor one = past.batch(beams[item] < 0 ? beams[item] + items : beams[item]).contiguous();
    std::memcpy(step_of(result, item, 0, 0), one.data(), one.byte_count());
  }
  return result;
}

class Step {
 public:
  Step(const A& op, AttentionOperands operands, KvCaches& caches, Workers workers)
      : op_(op),
        in_(std::move(operands)),
        caches_(caches),
        workers_(workers),
        types_(result_types(op, in_)) {
    follow_beams(in_);
    for (size_t index = 0; index < in_.size(); ++index) {
      Tensor& operand = in_[index];
      const bool is_past = index == A::past_key || index == A::past_value;
      if (!operand.allocated()) continue;
      if (!is_past || operand.strides()[3] != 1) operand = operand.contiguous();
    }
    batch_ = in_[A::query].shape()[0];
    fresh_ = in_[A::key].allocated() ? in_[A::key].shape()[1] : 0;
    past_ = in_[A::past_key].allocated() ? in_[A::past_key].shape()[2] : 0;
    place_steps();
  }

  std::array<Tensor, 3> run() {
    if (in_[A::cosines].allocated()) {
      const Ints rows = table_rows();
      for (const A::Operand operand : {A::query, A::key}) {
        if (in_[operand].allocated()) in_[operand] = rotated(in_[operand], rows);
      }
    }
    const auto [keys, values] = append();
    return {attend(keys, values), evicted(keys), evicted(values)};
  }

  // Refuses what `run` would.
  std::array<Tensor, 2> append_alone() {
    if (in_[A::cosines].allocated()) table_rows();
    std::array<Tensor, 2> caches = append();
    if (in_[A::mask].allocated()) check_mask_columns();
    return caches;
  }

 private:
  std::array<Tensor, 2> append() {
    std::array caches{appended(in_[A::past_key], in_[A::key], types_[A::present_key]),
                      appended(in_[A::past_value], in_[A::value], types_[A::present_value])};
    if (const Tensor& mask = in_[A::mask]; op_.mask_may_be_short && mask.rank() > 0) {
      for (kernels::KeySpan& span : spans_) span.keys = std::min(span.keys, mask.shape().back());
    }
    return caches;
  }

  // How many of its `steps` an item still has in a cache.
  int64_t resident(int64_t steps) const {
    if (!op_.evicts || steps <= capacity_) return steps;
    return steps - round_up(steps - capacity_, capacity_ - op_.window + 1);
  }

  void place_steps() {
    spans_.assign(batch_, {past_ + fresh_, past_, 0});
    extent_ = past_ + fresh_;
    if (!in_[A::lengths].allocated()) return;
    capacity_ = std::max(past_, op_.window);
    lengths_ = to_integers(in_[A::lengths]);
    extent_ =
        in_[A::room].allocated() && !op_.evicts ? std::max(past_, to_integer(in_[A::room])) : past_;
    for (int64_t item = 0; item < batch_; ++item) {
      // A prompt that is shorter than the longest is filled up at its end.
      const int64_t earlier = std::max(lengths_[item], fresh_) - fresh_, kept = resident(earlier);
      if (lengths_[item] < 0 || kept > past_) {
        misuse("a sequence is said to have {} steps, and there are {} past and {} new ones",
               lengths_[item], past_, fresh_);
      }
      spans_[item] = {kept + fresh_, kept, earlier - kept};
      extent_ = std::max(extent_, kept + fresh_);
    }
  }

  // The row of the tables for each step of each item.
  Ints table_rows() const {
    const int64_t steps = in_[A::query].shape()[1], limit = in_[A::cosines].shape()[0];
    const Tensor& given = in_[A::positions];
    const Ints positions = given.allocated() ? to_integers(given) : Ints();
    if (given.allocated() &&
        broadcast_shapes(given.shape(), {batch_, steps}) != Shape{batch_, steps}) {
      misuse("the positions have shape {}, expected [{}, {}]", given.shape(), batch_, steps);
    }
    Ints rows;
    for (int64_t item = 0; item < batch_; ++item) {
      for (int64_t step = 0; step < steps; ++step) {
        int64_t row = spans_[item].mask_column + spans_[item].first_query + step;
        if (given.allocated()) {  // One column holds the position of the first step.
          const int64_t columns = given.shape()[1];
          row = positions[item % given.shape()[0] * columns + step % columns] +
                (columns == 1 ? step : 0);
        }
        if (row < 0) misuse("the position {} is negative", row);
        if (row >= limit) {
          fail(Error::Kind::limit, "the context would have {} tokens, and the model's limit is {}",
               row + 1, limit);
        }
        rows.push_back(row);
      }
    }
    return rows;
  }

  Tensor rotated(const Tensor& x, const Ints& rows) const {
    const Tensor y(DType::float32, x.shape());
    const int64_t heads = x.shape()[2], depth = x.shape()[3], pairs = in_[A::cosines].shape()[1];
    workers_.for_ranges(
        std::ssize(rows), 2 * heads * depth, [&](int64_t at, int64_t end, int /*part*/) {
          for (; at < end; ++at) {
            const auto row = [&](A::Operand table) {
              return static_cast<const float*>(in_[table].data()) + rows[at] * pairs;
            };
            kernels::rotate({row(A::cosines), row(A::sines), pairs, op_.interleaved},
                            static_cast<const float*>(x.data()) + at * heads * depth, heads, depth,
                            static_cast<float*>(y.data()) + at * heads * depth);
          }
        });
    return y;
  }

  Tensor appended(const Tensor& past, const Tensor& fresh, const Type& type) const {
    if (!fresh.allocated()) return past;
    Shape shape = *type.shape;
    shape[2] = extent_;
    const bool rewrites =
        std::ranges::any_of(spans_, [&](const auto& span) { return span.first_query < past_; });
    Tensor cache = caches_.extend(past, type.dtype, shape, rewrites);
    const Tensor stored = fresh.cast(type.dtype);
    const size_t bytes = shape[3] * size_of(type.dtype);
    const auto* from = static_cast<const std::byte*>(stored.data());
    for (int64_t item = 0; item < batch_; ++item) {
      for (int64_t step = spans_[item].first_query; step < spans_[item].keys; ++step) {
        for (int64_t head = 0; head < shape[1]; ++head, from += bytes) {
          std::memcpy(step_of(cache, item, head, step), from, bytes);
        }
      }
      clear_steps(cache, item, std::max(past_, spans_[item].keys), extent_);
    }
    return cache;
  }

  // The cache without the steps that have left its window.
  Tensor evicted(const Tensor& cache) const {
    if (!op_.evicts || extent_ <= capacity_) return cache;
    const auto gone = [&](int64_t item) {
      return lengths_[item] - resident(lengths_[item]) - spans_[item].mask_column;
    };
    bool slides = true;
    for (int64_t item = 0; item < batch_; ++item)
      slides = slides && gone(item) == extent_ - capacity_;
    if (slides) return cache.slice(2, extent_ - capacity_, extent_);
    Shape shape = cache.shape();
    shape[2] = capacity_;
    Tensor kept(cache.dtype(), shape);
    for (int64_t item = 0; item < batch_; ++item) {
      const int64_t steps = resident(lengths_[item]);
      for (int64_t head = 0; head < shape[1]; ++head) {
        std::memcpy(step_of(kept, item, head, 0), step_of(cache, item, head, gone(item)),
                    steps * shape[3] * size_of(cache.dtype()));
      }
      clear_steps(kept, item, steps, capacity_);
    }
    return kept;
  }

  // Gives the columns of the scores.
  int64_t check_mask_columns() const {
    const Tensor& mask = in_[A::mask];
    int64_t needed = 0;
    for (const kernels::KeySpan& span : spans_)
      needed = std::max(needed, span.mask_column + span.keys);
    const int64_t columns = mask.rank() > 0 ? mask.shape().back() : 1;
    if (columns != 1 && columns < needed)
      misuse("a mask of shape {} does not fit {} keys", mask.shape(), needed);
    return std::max(columns, needed);
  }

  void set_mask(kernels::Attention& attention) const {
    const Tensor& mask = in_[A::mask];
    const Shape scores{batch_, attention.heads, attention.queries, check_mask_columns()};
    if (broadcast_shapes(scores, mask.shape()) != scores) {
      misuse("a mask of shape {} does not fit scores of shape {}", mask.shape(), scores);
    }
    std::ranges::copy(broadcast_strides(mask.shape(), row_major_strides(mask.shape()), scores),
                      attention.mask_strides.begin());
    attention.mask = static_cast<const float*>(mask.data());
  }

  Tensor attend(const Tensor& keys, const Tensor& values) const {
    const Tensor& query = in_[A::query];
    const Shape& shape = query.shape();
    Tensor result(DType::float32, *types_[A::attended].shape);
    if (result.count() == 0) return result;
    const auto vectors = [](const Tensor& cache) {
      return kernels::HeadVectors{cache.data(), cache.strides()[0], cache.strides()[1],
                                  cache.strides()[2]};
    };
    kernels::Attention attention{
        .batch = batch_,
        .queries = shape[1],
        .heads = shape[2],
        .key_heads = keys.shape()[1],
        .depth = shape[3],
        .width = values.shape()[3],
        .keys = std::ranges::max(spans_, {}, &kernels::KeySpan::keys).keys,
        .scale = op_.scale != 0 ? op_.scale : 1 / std::sqrt(static_cast<float>(shape[3])),
        .softcap = op_.softcap,
        .causal = op_.causal,
        .window = op_.window,
        .replacing = op_.selects ? op::Attention::replacing : NAN,
        .blind_gives_zero = op_.blind_gives_zero,
        .query = {query.data(), shape.count(1, 4), shape[3], shape.count(2, 4)},
        .key = vectors(keys),
        .value = vectors(values),
        .cache_dtype = keys.dtype(),
        .spans = spans_.data(),
        .sinks = static_cast<const float*>(in_[A::sinks].data()),
        .result = static_cast<float*>(result.data())};
    if (in_[A::mask].allocated() && attention.keys > 0) set_mask(attention);
    const Tensor scratch(DType::float32, {attention.scratch_count(workers_)});
    attention(static_cast<float*>(scratch.data()), workers_);
    return result;
  }

  const A& op_;
  AttentionOperands in_;
  KvCaches& caches_;
  Workers workers_;
  Types types_;
  int64_t batch_ = 0, fresh_ = 0, past_ = 0;
  int64_t extent_ = 0;    // The steps of the caches, before any are evicted.
  int64_t capacity_ = 0;  // The most that are left after that.
  Ints lengths_;
  std::vector<kernels::KeySpan> spans_;
};

}  // namespace

std::array<Tensor, 3> attend_with_cache(const op::CachedAttention& op, AttentionOperands operands,
                                        KvCaches& caches, Workers workers) {
  return Step(op, std::move(operands), caches, workers).run();
}

void follow_beams(AttentionOperands& operands) {
  if (!operands[A::beams].allocated()) return;
  const Ints beams = to_integers(std::exchange(operands[A::beams], {}).contiguous());
  for (const A::Operand past : {A::past_key, A::past_value}) {
    if (operands[past].allocated()) operands[past] = reordered(operands[past], beams);
  }
}

std::array<Tensor, 2> append_to_cache(const op::CachedAttention& op, AttentionOperands operands,
                                      KvCaches& caches) {
  operands[A::query] = operands[A::key] = operands[A::key].contiguous();
  operands[A::sinks] = {};
  return Step(op, std::move(operands), caches, Workers()).append_alone();
}

}  // namespace forerun::cpu
