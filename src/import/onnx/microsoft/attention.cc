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

ScoreMask given_mask(const Call& node, Value k, Value padding, Value bias) {
  ScoreMask mask(k.dtype());
  if (padding) mask.allow(unpadded_keys(padding, k), node.real("mask_filter_value", -10000));
  if (bias) mask.add(bias);
  return mask;
}

// With `k` and `v` after their past, whose steps are on the last axis but one.
Value masked_attention(const Call& node, Value q, Value k, Value v, Value past, Value padding,
                       Value bias) {
  ScoreMask mask = given_mask(node, k, padding, bias);
  if (node.flag("unidirectional")) {
    // ONNX Runtime counts from the end of the past, and hides no key from the last query.
    const Value is_last = equal(unsqueeze(positions(q, 1), {1}), extent_of(q, 1) - 1);
    mask.allow(less_equal(key_distances(q, k, past ? extent_of(past, -2) : past), 0) | is_last);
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
  return {masked_attention(node, qkv[0], k, v, past, padding, bias),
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
  const bool is_fixed =
      node[1].rank() == 4 && node[2].rank() == 4 && !node[6] && !node.flag("unidirectional");
  if (!node.has_waited() && (node[6] || is_fixed) && (!node[4] || node[4].rank() > 1)) {
    Values operands = is_fixed ? Values{q, {}, {}, node[1], node[2]}
                               : Values{q, by_head(1), by_head(2), node[6], node[7]};
    if (node.flag("unidirectional")) {  // That needs a new key for each query.
      operands[1] =
          reshape(operands[1], concat({extents_of(q, 0, 2), extents_of(operands[1], 2)}, 0));
    }
    operands.push_back(given_mask(node, q, node[4], node[5]).sum());
    Values results = attend_with_cache(node, {.causal = node.flag("unidirectional")}, operands);
    results[0] = merge_axes(results[0], 2);
    return results;
  }
  const Value k = after_past(node[6], by_head(1));
  const Value v = after_past(node[7], by_head(2));
  return {masked_attention(node, q, k, v, node[6], node[4], node[5]), swap_heads(k), swap_heads(v)};
}

}  // namespace

Operators microsoft_attention_operators() {
  static constexpr Operator table[] = {
      {"Attention", lower_attention,
       "do_rotary mask_filter_value num_heads past_present_share_buffer qkv_hidden_sizes scale "
       "unidirectional",
       ranks},
      {"MultiHeadAttention", lower_multi_head_attention,
       "mask_filter_value num_heads scale unidirectional", ranks},
      {"QAttention", lower_quantized_attention,
       "do_rotary mask_filter_value num_heads past_present_share_buffer scale unidirectional"},
  };
  return table;
}

}  // namespace forerun::import::onnx
