// Luong's and Bahdanau's attention, and attention with several heads.
#include <algorithm>
#include <bit>
#include <cmath>
#include <string>

#include "graph/ops/products.h"
#include "import/common/ops/einsum.h"
#include "import/common/ops/lookup.h"
#include "import/keras/call.h"
#include "import/keras/layers/activations.h"

namespace forerun::import::keras {
namespace {

Value both(Value a, Value b) { return a && b ? a & b : (a ? a : b); }

// A sequence's mask as a column or a row of the scores.
Value for_queries(Value mask) { return mask ? unsqueeze(mask, {-1}) : mask; }
Value for_keys(Value mask) { return mask ? unsqueeze(mask, {-2}) : mask; }

// How many steps each key lies before each query: [queries, keys].
Value lags(Value query, Value key, int64_t axis) {
  return unsqueeze(count_up(extent_of(query, axis)), {1}) - count_up(extent_of(key, axis));
}

bool is_causal(const Call& call) {
  return call.config["causal"].flag() || call.option("use_causal_mask").flag();
}

bool returns_scores(const Call& call) { return call.option("return_attention_scores").flag(); }

void refuse_dropout(const Call& call) {
  if (call.config["dropout"].number(0) > 0) call.refuse_training();
}

// The Attention and AdditiveAttention layers, which differ in `score`.
Results attend(Call& call, FunctionRef<Value(Value query, Value key)> score) {
  const std::vector<Masked>& in = call.inputs();
  if (in.size() != 2 && in.size() != 3) invalid("it has {} inputs, expected 2 or 3", in.size());
  const Value query = call.x(), value = call.computed(in[1].value);
  const Value key = call.computed(in.back().value);
  refuse_dropout(call);
  Value mask = for_keys(in[1].mask);
  if (is_causal(call)) mask = both(mask, greater_equal(lags(query, key, -2), 0));
  const Value weights =
      masked_softmax(score(query, key), {-1}, mask, call.config["zeroes_masked"].flag());
  Value y = matmul(weights, value);
  if (call.mask()) y = select(for_queries(call.mask()), y, 0);
  Results results(y, call.mask());
  if (returns_scores(call)) results.push_back({weights});
  return results;
}

Value pair_sums(Value query, Value key) { return unsqueeze(query, {-2}) + unsqueeze(key, {-3}); }

Results attention(Call& call) {
  const Value scale = call.config["use_scale"].flag() ? call.weight("scale", Shape{}) : Value();
  const auto scaled = [&](Value x) { return scale ? x * scale : x; };
  const std::string_view mode = call.config["score_mode"].text("dot");
  if (mode != "dot" && mode != "concat") call.config["score_mode"].expected("dot or concat");
  return attend(call, [&](Value query, Value key) {
    if (mode == "dot") return scaled(apply(op::MatMul{.transpose_b = true}, {query, key}));
    const Value terms = map(Function::tanh, scaled(pair_sums(query, key)));
    return reduce(Reduction::sum, terms, {-1}) * call.weight("concat_score_weight", Shape{});
  });
}

Results additive_attention(Call& call) {
  return attend(call, [&](Value query, Value key) {
    const Value terms = map(Function::tanh, pair_sums(query, key));
    if (!call.config["use_scale"].flag()) return reduce(Reduction::sum, terms, {-1});
    return matmul(terms, call.weight("scale", Shape{query.extent(-1)}));
  });
}

WeightCount score_weights(const Config& config) {
  return {(config["use_scale"].flag() ? 1 : 0) + (config["score_mode"].equals("concat") ? 1 : 0)};
}

// MultiHeadAttention, and GroupQueryAttention, whose keys and values have fewer heads.
class Heads {
 public:
  explicit Heads(Call& call)
      : call_(call),
        config_(call.config),
        query_(operand(0, "query")),
        value_(operand(1, "value")),
        key_(call.argument(2, "key") ? operand(2, "key") : value_) {}

  Results lower() {
    refuse_dropout(call_);
    const bool grouped = config_.has("num_query_heads");
    const int64_t heads = config_.at(grouped ? "num_query_heads" : "num_heads").count();
    const int64_t key_heads = grouped ? config_.at("num_key_value_heads").count() : heads;
    const int64_t depth = config_.at(grouped ? "head_dim" : "key_dim").count();
    const int64_t width = config_["value_dim"] ? config_["value_dim"].count() : depth;

    const Value query = project("query", query_.value, heads, depth);
    const Value key = project("key", key_.value, key_heads, depth);
    Value gate;
    if (config_["use_gate"].flag()) gate = sigmoid(project("gate", query_.value, heads, width));
    const Value value = project("value", value_.value, key_heads, width);

    Results results = mix(query, key, value, 1 / std::sqrt(static_cast<double>(depth)));
    const Value mixed = gate ? results[0].value * gate : results[0].value;
    results[0] = {join_heads(mixed, heads, width), query_.mask};
    return results;
  }

 private:
  Masked operand(size_t position, const std::string& name) const {
    const std::vector<Masked> tensors = call_.tensors_in(call_.argument(position, name));
    if (tensors.size() != 1) invalid("its {} is not one tensor", name);
    const Config& given = call_.option(name + "_mask");
    const Value mask = given ? cast(call_.value(given), DType::boolean) : tensors[0].mask;
    return {call_.computed(tensors[0].value), config_["ignores_masks"].flag() ? Value() : mask};
  }

  // [..., features] to [..., heads, depth]
  Value project(const std::string& role, Value x, int64_t heads, int64_t depth) {
    const Value kernel = call_.weight(role + " kernel", Shape{x.extent(-1), heads, depth});
    const Value bias = call_.bias({heads, depth});
    const Value y = matmul(x, merge_axes(kernel, 1), bias ? merge_axes(bias, 0) : bias);
    return split_axis(y, -1, {heads, depth});
  }

  Value join_heads(Value x, int64_t heads, int64_t width) {
    const Ints outputs = config_["output_shape"].integers({query_.value.extent(-1)});
    Shape expected{heads, width};
    expected.append(Shape(outputs));
    const Value kernel = call_.weight("output kernel", expected);
    const Shape shape = kernel.shape().slice(2, kernel.rank());
    const Value bias = call_.bias(shape);
    const Value y = matmul(merge_axes(x, -2), reshape(kernel, {heads * width, -1}),
                           bias ? merge_axes(bias, 0) : bias);
    return shape.rank() == 1 ? y : split_axis(y, -1, Ints(shape.begin(), shape.end()));
  }

  // Which keys each query sees, or nothing if it sees all.
  Value visible() const {
    Value mask = both(for_queries(query_.mask), for_keys(value_.mask));
    if (key_.mask != value_.mask) mask = both(mask, for_keys(key_.mask));
    const Value lag = lags(query_.value, value_.value, 1);
    if (is_causal(call_)) mask = both(mask, greater_equal(lag, 0));
    if (const Config& window = config_["sliding_window"]) {
      mask = both(mask, less(map(Function::abs, lag), window.number()));
    }
    const Config& given = call_.option("attention_mask");
    return given ? both(mask, cast(call_.value(given), DType::boolean)) : mask;
  }

  // Gives the mixed values, and the scores if they are asked for.
  Results mix(Value query, Value key, Value value, double scale) const {
    const int rank = query_.value.rank();
    if (key.rank() != rank + 1 || value.rank() != rank + 1 || rank < 2) {
      invalid("the query is {} and the value {}", query_.value.type(), value_.value.type());
    }
    const unsigned inner = (1U << (rank - 1)) - 2;
    const Config& listed = config_["attention_axes"];
    const unsigned axes = listed ? axis_mask(listed.integers(), rank) : inner;
    const int count = std::popcount(axes);

    // The mask lacks the axis of the heads, which comes before those of queries and keys.
    Value mask = visible();
    while (mask && mask.rank() < rank + count) {
      mask = unsqueeze(mask, {std::max(-2 * count, -mask.rank()) - 1});
    }
    // Keras 3 has a fused path, in which a query that sees no key takes the mean of all values.
    const bool zeroes = config_["zeroes_masked"].flag() &&
                        (config_["dropout"].number(0) > 0 || returns_scores(call_) || rank != 3);
    if (axes != inner || count == 0 || returns_scores(call_) || (mask && rank != 3) ||
        query.dtype() == DType::float64) {
      return mix_by_parts(query * scale, key, value, axes, mask, zeroes);
    }
    const auto steps = [&](Value x) { return rank == 3 ? x : merge_axes(x, 1, rank - 1); };
    Value y = apply(
        op::Attention{static_cast<float>(scale)},
        {steps(query), steps(key), steps(value), mask ? select(mask, 0, masked_score) : Value()});
    if (mask && zeroes) {
      y = select(transpose(reduce(Reduction::max, mask, {-1}, true), {0, 2, 1, 3}), y, 0);
    }
    return rank == 3 ? y : reshape(y, concat({extents_of(query, 0, -1), extent_of(value, -1)}, 0));
  }

  // The scores are [the other axes..., heads, the queries' axes..., the keys' axes...].
  Results mix_by_parts(Value query, Value key, Value value, unsigned axes, Value mask,
                       bool zeroes) const {
    std::string queries, keys, others, query_part, key_part;
    Ints softmax_axes;
    for (int axis = 0; axis < query.rank() - 1; ++axis) {
      const bool attends = (axes >> axis & 1) != 0;
      queries += static_cast<char>('a' + axis);
      keys += static_cast<char>((attends ? 'm' : 'a') + axis);
      (attends ? query_part : others) += queries.back();
      if (!attends) continue;
      key_part += keys.back();
      softmax_axes.push_back(-std::ssize(key_part));
    }
    if (const int64_t repeats = query.extent(-2) / key.extent(-2); repeats > 1) {
      for (Value* shared : {&key, &value}) {
        const Value copies = call_.builder().integers({repeats, 1});
        *shared = merge_axes(broadcast(unsqueeze(*shared, {-2}), copies), -3, -1);
      }
    }
    const std::string scores = others + query_part + key_part;
    const Value weights =
        masked_softmax(einsum(fmt::format("{}z,{}z->{}", queries, keys, scores), {query, key}),
                       softmax_axes, mask, zeroes);
    Results results = einsum(fmt::format("{},{}z->{}z", scores, keys, queries), {weights, value});
    if (returns_scores(call_)) results.push_back({weights});
    return results;
  }

  Call& call_;
  const Config& config_;
  Masked query_, value_, key_;
};

Results multi_head(Call& call) { return Heads(call).lower(); }

WeightCount head_weights(const Config& config) {
  return {(config["use_gate"].flag() ? 5 : 4) * with_bias<1>(config).trained};
}

}  // namespace

LayerKinds attention_layers() {
  static constexpr LayerKind kinds[] = {
      {"AdditiveAttention", additive_attention, 0, score_weights, "use_scale"},
      {"Attention", attention, 0, score_weights, "use_scale"},
      {"GroupQueryAttention", multi_head, 0, head_weights, "num_query_heads"},
      {"MultiHeadAttention", multi_head, 0, head_weights, "key_dim",
       "key_shape query_shape value_shape softmax_robust_masking"},
  };
  return kinds;
}

}  // namespace forerun::import::keras
