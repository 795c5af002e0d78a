// Attention, linear attention and rotary position embeddings.
#include <cmath>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/ops/products.h"
#include "import/onnx/operators.h"
#include "import/onnx/ops/attention.h"
#include "import/onnx/ops/axes.h"
#include "import/onnx/ops/control.h"

namespace forerun::import::onnx {
namespace {

enum Input : uint8_t { query, key, value, mask, past_key, past_value, key_lengths };

Value mask_term(Value given, DType dtype) {
  return cast(given.dtype() == DType::boolean ? select(given, 0, -INFINITY) : given, dtype);
}

// Whether the node is a step of a decoder that asks for nothing rare.
bool only_extends_cache(const Call& node) {
  const bool has_window = node.integer("left_window_size", -1) >= 0;
  return !node.has_waited() && node[past_key] &&
         node[past_key].dtype() == node[past_value].dtype() &&
         node[past_key].dtype() != DType::float64 && !node[key_lengths] && !node.wants(3) &&
         (node.flag("is_causal") || (!has_window && node.integer("right_window_size", -1) < 0));
}

// `offset` is the step of the first query among the keys.
Value read_mask(const Call& node, Value q, Value k, Value offset) {
  ScoreMask terms(q.dtype());
  if (node[mask]) {
    const Value term = mask_term(node[mask], q.dtype());
    // A mask that is too short hides the keys past its end.
    const Value before = node.builder().integers(Ints(term.rank()));
    const Value missing =
        concat({slice(before, 0, 1, to_end), extent_of(k, 1) - extent_of(term, -1)}, 0);
    terms.add(
        apply(op::Pad{}, {term, node.builder().scalar(q.dtype(), -INFINITY), before, missing}));
  }
  const Value distances = key_distances(q, k, offset);
  if (node.flag("is_causal")) terms.allow(less_equal(distances, 0));
  if (const int64_t left = node.integer("left_window_size", -1); left >= 0) {
    terms.allow(greater_equal(distances, -static_cast<double>(left)));
  }
  if (const int64_t right = node.integer("right_window_size", -1); right >= 0) {
    terms.allow(less_equal(distances, static_cast<double>(right)));
  }
  if (node[key_lengths])
    terms.allow(less(positions(k, 1), with_trailing_axes(node[key_lengths], 3)));
  return terms.sum();
}

Results lower_attention(const Call& node) {
  const bool packed = node[query].rank() == 3;
  const auto by_head = [&](Input input, std::string_view heads) {
    return packed ? split_heads(node[input], node.integer(heads)) : swap_heads(node[input]);
  };
  const auto with_past = [&](Value now, Input past) {
    return node[past] ? concat({swap_heads(node[past]), now}, 1) : now;
  };
  const Value q = by_head(query, "q_num_heads");
  if (only_extends_cache(node)) {
    node.ignore("qk_matmul_output_mode right_window_size");
    const op::CachedAttention attention{
        .causal = node.flag("is_causal"),
        .window = checked_add(std::max<int64_t>(node.integer("left_window_size", -1), -1), 1),
        .blind_gives_zero = true,
        .mask_may_be_short = true};
    Values results = attend_with_cache(
        node, attention,
        {q, by_head(key, "kv_num_heads"), by_head(value, "kv_num_heads"), node[past_key],
         node[past_value], node[mask] ? mask_term(node[mask], DType::float32) : Value()});
    results[0] = packed ? merge_axes(results[0], 2) : swap_heads(results[0]);
    return results;
  }
  const Value k = with_past(by_head(key, "kv_num_heads"), past_key);
  const Value v = with_past(by_head(value, "kv_num_heads"), past_value);
  const Value offset = node[past_key]      ? extent_of(node[past_key], 2)
                       : node[key_lengths] ? node[key_lengths] - extent_of(q, 1)
                                           : Value();
  const Value terms = read_mask(node, q, k, offset);
  Attended stages = attend(node, q, k, cast(v, q.dtype()), terms);

  // A query that may see no key gives zeros. Causality alone hides no query's first key.
  if (node[mask] || node[key_lengths] || node.integer("left_window_size", -1) >= 0) {
    const Value largest = reduce(Reduction::max, terms, {-1}, true);
    const Value blind = equal(unsqueeze(largest, axes_between(0, 4 - largest.rank())), -INFINITY);
    stages.weights = select(blind, 0, stages.weights);
    stages.result = select(swap_heads(blind), 0, stages.result);
  }
  const int64_t stage = node.integer("qk_matmul_output_mode", 0);
  if (stage < 0 || stage > 3) unsupported("qk_matmul_output_mode {} is not supported", stage);
  return {packed ? merge_axes(stages.result, 2) : swap_heads(stages.result), swap_heads(k),
          swap_heads(v),
          Values{stages.scores, stages.capped, stages.masked, stages.weights}[stage]};
}

Results lower_rotary_embedding(const Call& node) {
  const bool packed = node[0].rank() == 3;
  const auto angles = [&](Value cache) { return node[3] ? gather(cache, node[3]) : cache; };
  const Value x = packed ? split_heads(node[0], node.integer("num_heads")) : swap_heads(node[0]);
  const Value y = rotate(x, angles(node[1]), angles(node[2]), node.flag("interleaved"));
  return packed ? merge_axes(y, 2) : swap_heads(y);
}

// Each head keeps a matrix [key depth, value depth], to which every step adds a key times a value.
Results lower_linear_attention(const Call& node) {
  enum LinearInput : uint8_t { past = 3, decay, rate };  // After the query, the key and the value.
  const int rule = node.choice("update_rule", {"gated_delta", "gated", "delta", "linear"});
  const bool decays = rule < 2;
  const bool corrects = rule % 2 == 0;  // Takes off what the state already gives for the key.
  const int64_t query_heads = node.integer("q_num_heads"), stated = node.integer("kv_num_heads");
  const int64_t heads = std::max(node.integer("v_num_heads", 0), stated);
  if (std::min(query_heads, stated) < 1) invalid("there are {} and {} heads", query_heads, stated);
  // With fewer queries than values, com.microsoft lets the keys be as few.
  const bool has_few_keys = query_heads < stated && node[key].extent(2) == node[query].extent(2);
  const int64_t key_heads = has_few_keys ? query_heads : stated;
  const int64_t groups = std::min(query_heads, key_heads);
  // All become [steps, batch, heads, 1 or the queries of a head, depth].
  const auto by_step = [](Value x, int64_t count, int64_t rows = 1) {
    return transpose(split_axis(cast(x, DType::float32), 2, {count, rows, -1}), {1, 0, 2, 3, 4});
  };
  const Value q =
      repeat_each(by_step(node[query], groups, query_heads / groups), 2, heads / groups);
  const Value k = repeat_each(by_step(node[key], key_heads), 2, heads / key_heads);
  const Value v = by_step(node[value], heads);
  const auto as_column = [](Value row) { return transpose(row, {0, 1, 3, 2}); };
  Values scanned{q, k, v};
  if (decays) scanned.push_back(map(Function::exp, by_step(node[decay], heads)));
  if (corrects) {
    scanned.push_back(unsqueeze(transpose(cast(node[rate], DType::float32), {1, 0, 2}), {3, 4}));
  }
  const Value shape = concat({extents_of(k, 1, 3), extent_of(k, 4), extent_of(v, 4)}, 0);
  const Value start = node[past] ? cast(node[past], DType::float32)
                                 : broadcast(node.builder().scalar(DType::float32, 0), shape);
  const Values last = scan({start}, scanned, node.wants(2) ? 2 : 1, [&](const Values& in) {
    Value state = decays ? in[0] * as_column(in[4]) : in[0];
    state =
        state + as_column(in[2]) * (corrects ? in.back() * (in[3] - matmul(in[2], state)) : in[3]);
    return Values{state, matmul(in[1], state), state};
  });

  // The reshapes also give a run of no steps its shape.
  const auto by_batch = [&](Value stacked, Value item_shape) {
    return move_axis(reshape(stacked, concat({extent_of(q, 0), item_shape}, 0)), 0, 1);
  };
  const float scale = node.real("scale", 0);
  const Value y =
      merge_axes(by_batch(last[1], concat({extents_of(q, 1, 4), extent_of(v, 4)}, 0)), 2);
  const DType state_type = (node[past] ? node[past] : node[query]).dtype();
  return {
      cast(scale != 0 ? y * scale : y * map(Function::rsqrt, cast(extent_of(k, 4), DType::float32)),
           node[query].dtype()),
      cast(last[0], state_type),
      node.wants(2) ? cast(by_batch(last[2], shape), state_type) : Value()};
}

}  // namespace

Value split_heads(Value x, int64_t heads) {
  if (heads < 1) invalid("there are {} heads", heads);
  return split_axis(x, 2, {heads, -1});
}

Value swap_heads(Value x) { return transpose(x, {0, 2, 1, 3}); }

void ScoreMask::add(Value term) { sum_ = sum_ ? sum_ + term : term; }

void ScoreMask::allow(Value allowed, std::optional<double> penalty) {
  add(select(allowed, 0, allowed.builder().scalar(dtype_, penalty.value_or(-INFINITY))));
}

Value key_distances(Value query, Value key, Value offset) {
  const Value distances = positions(key, 1) - unsqueeze(positions(query, 1), {1});
  return offset ? distances - reshape(cast(offset, DType::int64), {-1, 1, 1, 1}) : distances;
}

Attended attend(const Call& node, Value query, Value key, Value value, Value mask) {
  float scale = node.real("scale", 0);
  if (scale == 0 && query.extent(3) == Shape::free) {
    query = query * map(Function::rsqrt, cast(extent_of(query, 3), query.dtype()));
    scale = 1;
  }
  if (scale == 0) scale = 1 / std::sqrt(static_cast<float>(query.extent(3)));
  const auto for_each_head = [&](Value x) {
    return gather(swap_heads(x), positions(query, 2) * extent_of(x, 2) / extent_of(query, 2), 1);
  };
  Attended stages;
  stages.scores = matmul(swap_heads(query), transpose(for_each_head(key), {0, 1, 3, 2})) * scale;
  const float cap = node.real("softcap", 0);
  stages.capped = cap > 0 ? map(Function::tanh, stages.scores / cap) * cap : stages.scores;
  stages.masked = mask ? stages.capped + mask : stages.capped;
  stages.weights = softmax(stages.masked);
  stages.result = cap > 0 ? swap_heads(matmul(stages.weights, for_each_head(value)))
                          : apply(op::Attention{scale}, {query, key, value, mask});
  return stages;
}

Values attend_with_cache(const Call& node, op::CachedAttention attention, Values operands) {
  using A = op::CachedAttention;
  attention.scale = node.real("scale", 0);
  attention.softcap = node.real("softcap", 0);
  const DType dtype = operands[A::query].dtype();
  operands.resize(A::positions + 1);
  for (const A::Operand index :
       {A::query, A::key, A::value, A::mask, A::sinks, A::cosines, A::sines}) {
    if (operands[index]) operands[index] = cast(operands[index], DType::float32);
  }
  Values results = node.builder().add(attention, operands);
  for (Value& result : results) result = cast(result, dtype);
  return results;
}

Value rotate(Value x, Value cosines, Value sines, bool interleaved) {
  const Value start = x.builder().integers({0});
  const Value end = extent_of(cosines, -1) * 2;
  const Value turned = slice(x, 3, start, end);
  const Values pair = interleaved
                          ? Values{slice(turned, 3, 0, to_end, 2), slice(turned, 3, 1, to_end, 2)}
                          : split(turned, 3, 2);
  const Value c = unsqueeze(cosines, {-2});
  const Value s = unsqueeze(sines, {-2});
  const Values rotated{c * pair[0] - s * pair[1], s * pair[0] + c * pair[1]};
  Values parts = interleaved ? Values{merge_axes(stack(rotated, 4), 3)} : rotated;
  const Value rest = slice(x, 3, end, extent_of(x, 3));
  if (rest.extent(3) != 0) parts.push_back(rest);
  return concat(parts, 3);
}

Operators attention_operators() {
  // The width of the caches says what `rotary_embedding_dim` says.
  static constexpr Operator table[] = {
      {"Attention", lower_attention,
       "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode "
       "right_window_size "
       "scale softcap softmax_precision",
       ranks},
      {"LinearAttention", lower_linear_attention,
       "chunk_size kv_num_heads q_num_heads scale update_rule v_num_heads"},
      {"RotaryEmbedding", lower_rotary_embedding, "interleaved num_heads rotary_embedding_dim",
       ranks},
  };
  return table;
}

}  // namespace forerun::import::onnx
