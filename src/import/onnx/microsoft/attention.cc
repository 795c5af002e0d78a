// The attention operators that ONNX Runtime's transformer optimiser writes.
#include "import/onnx/ops/attention.h"
#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/control_flow.h"
#include "import/onnx/operators.h"
#include "import/onnx/ops/axes.h"
#include "import/onnx/ops/quantization.h"

namespace forerun::import::onnx {
namespace {

// Which keys count, as [batch, 1, 1 or queries, keys]. A vector holds the end of each row's keys,
// and then perhaps their starts.
Value unpadded_keys(Value mask, Value key) {
  if (mask.rank() == 2 || mask.rank() == 3) {
    return greater(unsqueeze(mask, axes_between(1, 5 - mask.rank())), 0);
  }
  const auto from_bounds = [](const Values& in) {
    const int64_t batch = in[1].extent(0);
    if (in[0].shape() != Shape{batch} && in[0].shape() != Shape{2 * batch}) {
      unsupported("a mask of shape {} is not supported", in[0].shape());
    }
    const Value bounds = with_trailing_axes(cast(in[0], DType::int64), 3);
    const Value before_end = less(positions(in[1], 1), slice(bounds, 0, 0, batch));
    if (in[0].extent(0) == batch) return Values{before_end};
    return Values{before_end & greater_equal(positions(in[1], 1), slice(bounds, 0, batch, to_end))};
  };
  const Type result{DType::boolean, Shape{key.extent(0), 1, 1, key.extent(1)}};
  return defer({mask, key}, {}, {result}, from_bounds, op::Deferred::shapes)[0];
}

// With `k` and `v` after their past.
Value masked_attention(const Call& node, Value q, Value k, Value v, Value padding, Value bias) {
  ScoreMask mask(q.dtype());
  if (padding) mask.allow(unpadded_keys(padding, k), node.real("mask_filter_value", -10000));
  if (bias) mask.add(bias);
  if (node.flag("unidirectional")) {
    mask.allow(less_equal(key_distances(q, k, extent_of(k, 1) - extent_of(q, 1)), 0));
  }
  return merge_axes(attend(node, q, k, v, mask.sum()).result, 2);
}

Value after_past(Value past, Value now) { return past ? concat({swap_heads(past), now}, 1) : now; }

// `past` is [2, batch, heads, steps, depth].
Results self_attention(const Call& node, Values qkv, Value padding, Value past, Value bias) {
  if (node.flag("do_rotary") || node.flag("past_present_share_buffer")) {
    unsupported("do_rotary and past_present_share_buffer are not supported");
  }
  for (Value& part : qkv) part = split_heads(part, node.integer("num_heads"));
  const Value k = after_past(past ? pick(past, 0, 0) : past, qkv[1]);
  const Value v = after_past(past ? pick(past, 0, 1) : past, qkv[2]);
  return {masked_attention(node, qkv[0], k, v, padding, bias),
          node.wants(1) ? stack({swap_heads(k), swap_heads(v)}, 0) : Value()};
}

Results lower_attention(const Call& node) {
  const auto thirds = [&](Value x) {
    if (!node.has("qkv_hidden_sizes")) return split(x, -1, 3);
    return split(x, -1, node.builder().integers(node.integers("qkv_hidden_sizes")), 3);
  };
  Values qkv = thirds(node[1]);
  const Values biases = node[2] ? thirds(node[2]) : Values(3);
  for (size_t part = 0; part < 3; ++part) qkv[part] = matmul(node[0], qkv[part], biases[part]);
  return self_attention(node, qkv, node[3], node[4], node[5]);
}

Results lower_quantized_attention(const Call& node) {
  const Value sums = cast(integer_matmul(node[0], node[1], node[6], node[7]), node[2].dtype());
  return self_attention(node, split(sums * (node[3] * node[4]) + node[2], -1, 3), node[5], node[8],
                        {});
}

Results lower_multi_head_attention(const Call& node) {
  node.refuse_inputs({8, 9});
  if (!node[1] || !node[2]) unsupported("packed queries, keys and values are not supported");
  // Keys and values of rank 4 come from a cache, with their heads split and their bias added.
  Value start = node.builder().integers({0});
  const auto by_head = [&](size_t index) {
    Value x = node[index];
    if (x.rank() == 4) return swap_heads(x);
    const Value end = start + extent_of(x, 2);
    if (node[3]) x = x + slice(node[3], 0, start, end);
    start = end;
    return split_heads(x, node.integer("num_heads"));
  };
  const Value q = by_head(0);
  const Value k = after_past(node[6], by_head(1));
  const Value v = after_past(node[7], by_head(2));
  return {masked_attention(node, q, k, v, node[4], node[5]), swap_heads(k), swap_heads(v)};
}

// The caches are [batch, heads, room, depth], and each row of the batch has filled its own part.
Results lower_group_query_attention(const Call& node) {
  enum Input : uint8_t {
    query,
    key,
    value,
    past_key,
    past_value,
    last_steps,
    total,
    cosines,
    sines,
    places,
    bias
  };
  node.refuse_inputs({11, 12, 13, 14, 15, 16});
  if (node.integer("smooth_softmax", 0) == 1 || !node.flag("causal", true)) {
    unsupported("smooth_softmax, and attention that is not causal, are not supported");
  }
  Builder& builder = node.builder();
  const int64_t heads = node.integer("num_heads");
  const int64_t key_heads = node.integer("kv_num_heads");
  Values qkv =
      node[key]
          ? Values{split_heads(node[query], heads), split_heads(node[key], key_heads),
                   split_heads(node[value], key_heads)}
          : split(split_heads(node[query], checked_add(heads, checked_multiply(key_heads, 2))), 2,
                  builder.integers({heads, key_heads, key_heads}), 3);
  const Value lengths = reshape(cast(node[last_steps], DType::int64), {-1, 1}) + 1;
  const Value offset = maximum(lengths - extent_of(qkv[0], 1), 0);
  const Value steps = offset + positions(qkv[0], 1);
  for (size_t part = 0; node.flag("do_rotary") && part < 2; ++part) {
    const Value angles = node[places] ? node[places] : steps;
    qkv[part] = rotate(qkv[part], gather(node[cosines], angles), gather(node[sines], angles),
                       node.flag("rotary_interleaved"));
  }

  const auto cached = [&](Value past, Value now) {
    if (!past) return now;
    const Value missing =
        maximum(reshape(cast(node[total], DType::int64), Ints{1}) - extent_of(past, 2), 0);
    const Value after = missing * builder.integers({0, 1, 0, 0});
    const Value room =
        apply(op::Pad{}, {swap_heads(past), {}, builder.integers({0, 0, 0, 0}), after});
    return apply(op::ScatterElements{1},
                 {room, broadcast(unsqueeze(steps, {2, 3}), shape_of(now)), now});
  };
  const Value k = cached(node[past_key], qkv[1]);
  const Value v = cached(node[past_value], qkv[2]);
  ScoreMask mask(k.dtype());
  const Value distances = key_distances(qkv[0], k, offset);
  mask.allow(less_equal(distances, 0));
  if (const int64_t window = node.integer("local_window_size", -1); window >= 0) {
    mask.allow(greater(distances, -static_cast<double>(window)));
  }
  if (node[bias]) mask.add(node[bias]);
  return {merge_axes(attend(node, qkv[0], k, v, mask.sum()).result, 2), swap_heads(k),
          swap_heads(v)};
}

Results lower_rotary_embedding(const Call& node) {
  if (node.real("scale", 1) != 1 || node.flag("is_packed_batching")) {
    unsupported("scale and is_packed_batching are not supported");
  }
  const bool packed = node[0].rank() == 3;
  const int64_t heads = node.integer("num_heads", 0);
  const Value x = !packed ? swap_heads(node[0])
                  : heads > 0
                      ? split_heads(node[0], heads)
                      : split_axis(node[0], 2, {-1, 2 * extent_of(node[2], 1).integers()[0]});
  // Anything but a matrix is the place of the first step.
  const Value places = node[1].rank() == 2 ? node[1] : node[1] + positions(x, 1);
  const Value y =
      rotate(x, gather(node[2], places), gather(node[3], places), node.flag("interleaved"));
  return packed ? merge_axes(y, 2) : swap_heads(y);
}

constexpr Operator table[] = {
    {"Attention", lower_attention,
     "do_rotary mask_filter_value num_heads past_present_share_buffer qkv_hidden_sizes scale "
     "unidirectional",
     ranks},
    {"GroupQueryAttention", lower_group_query_attention,
     "causal do_rotary kv_num_heads local_window_size num_heads rotary_interleaved scale "
     "smooth_softmax softcap"},
    {"MultiHeadAttention", lower_multi_head_attention,
     "mask_filter_value num_heads scale unidirectional", ranks},
    {"QAttention", lower_quantized_attention,
     "do_rotary mask_filter_value num_heads past_present_share_buffer scale unidirectional"},
    {"RotaryEmbedding", lower_rotary_embedding,
     "interleaved is_packed_batching num_heads rotary_embedding_dim scale", ranks},
};

}  // namespace

Operators microsoft_attention_operators() { return table; }

}  // namespace forerun::import::onnx
