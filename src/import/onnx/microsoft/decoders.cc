// The operators that onnxruntime-genai's builder writes for the layers of decoders.
#include "core/function_ref.h"
#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/ops/spatial.h"
#include "import/onnx/operators.h"
#include "import/onnx/ops/attention.h"
#include "import/onnx/ops/axes.h"

namespace forerun::import::onnx {
namespace {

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
    bias,
    sinks
  };
  node.refuse_inputs({12, 13, 14, 15, 16});
  node.choice("k_quant_type", {"NONE"});
  node.choice("v_quant_type", {"NONE"});
  if (node.wants(3)) unsupported("the scores cannot be an output");
  Builder& builder = node.builder();
  const int64_t heads = node.integer("num_heads"), key_heads = node.integer("kv_num_heads");
  const Values qkv =
      node[key]
          ? Values{split_heads(node[query], heads), split_heads(node[key], key_heads),
                   split_heads(node[value], key_heads)}
          : split(split_heads(node[query], checked_add(heads, checked_multiply(key_heads, 2))), 2,
                  builder.integers({heads, key_heads, key_heads}), 3);
  const bool rotates = node.flag("do_rotary"), is_smooth = node.integer("smooth_softmax", 0) == 1;
  const auto if_rotated = [&](Input input) { return rotates ? node[input] : Value(); };
  const op::CachedAttention attention{
      .causal = node.flag("causal", true),
      .window = std::max<int64_t>(node.integer("local_window_size", -1), 0),
      .evicts = node.flag("sliding_window_cache"),
      .interleaved = node.flag("rotary_interleaved")};
  Values results = attend_with_cache(
      node, attention,
      {qkv[0],
       qkv[1],
       qkv[2],
       node[past_key],
       node[past_value],
       node[bias],
       {},
       reshape(node[last_steps], Ints{-1}) + 1,
       node[total],
       is_smooth && !node[sinks]
           ? broadcast(builder.scalar(DType::float32, 0), builder.integers({heads}))
           : node[sinks],
       if_rotated(cosines),
       if_rotated(sines),
       if_rotated(places)});
  results[0] = merge_axes(results[0], 2);
  return results;
}

// `angles(table)` gives the rows of the cosines or the sines as [batch, steps, pairs].
Value rotate_heads(const Call& node, FunctionRef<Value(Value table, Value x)> angles) {
  if (node.flag("is_packed_batching")) unsupported("is_packed_batching is not supported");
  const bool packed = node[0].rank() == 3;
  const int64_t heads = node.integer("num_heads", 0),
                pairs = node.integer("rotary_embedding_dim", 0) / 2;
  const Value x = !packed ? swap_heads(node[0])
                  : heads > 0
                      ? split_heads(node[0], heads)
                      : split_axis(node[0], 2, {-1, 2 * extent_of(node[2], 1).integers()[0]});
  // ONNX Runtime reads a table in rows of the turned pairs, even if it is wide enough for a head.
  const auto used = [&](Value table) {
    if (pairs <= 0 || table.extent(1) == pairs) return angles(table, x);
    const Value count = extent_of(table, 0) * static_cast<double>(pairs);
    return angles(reshape(slice(reshape(table, Ints{-1}), 0, node.builder().integers({0}), count),
                          Ints{-1, pairs}),
                  x);
  };
  const Value y = rotate(x, used(node[2]), used(node[3]), node.flag("interleaved"));
  return packed ? merge_axes(y, 2) : swap_heads(y);
}

Results lower_rotary_embedding(const Call& node) {
  if (node.real("scale", 1) != 1) unsupported("a scale is not supported");
  return rotate_heads(node, [&](Value table, Value x) {
    // Anything but a matrix is the place of the first step.
    return gather(table, node[1].rank() == 2 ? node[1] : node[1] + positions(x, 1));
  });
}

// Each pair takes its angle from one of three positions: in time, in height or in width.
Results lower_multimodal_rotary_embedding(const Call& node) {
  const Ints sections = node.integers("mrope_section");
  const bool takes_turns = node.integer("mrope_layout", 0) == 1;
  if (sections.size() != 3) invalid("mrope_section has {} entries, expected 3", sections.size());
  return rotate_heads(node, [&](Value table, Value /*x*/) {
    const Value all = gather(table, node[1]), pair = positions(table, 1);
    const auto is_of = [&](int64_t axis) {
      const auto size = static_cast<double>(sections[axis]);
      if (takes_turns)
        return equal(pair - pair / 3 * 3, static_cast<double>(axis)) & less(pair, 3 * size);
      const auto start =
          static_cast<double>(sections[0]) + (axis == 2 ? static_cast<double>(sections[1]) : 0);
      return greater_equal(pair, start) & less(pair, start + size);
    };
    return select(is_of(1), pick(all, 0, 1), select(is_of(2), pick(all, 0, 2), pick(all, 0, 0))) *
           node.real("scale", 1);
  });
}

// A depthwise convolution over [the state, x], of which the last steps are the next state.
Results lower_causal_convolution(const Call& node) {
  if (node.integer("ndim", 1) != 1 || node[1].rank() != 3)
    unsupported("only sequences are supported");
  for (const char* name : {"state_window", "state_length", "state_update_capacity",
                           "input_channels", "input_channel_offset"}) {
    if (node.integer(name, 0) != 0) unsupported("{} is not supported", name);
  }
  const bool channels_last = node.flag("channels_last");
  const auto by_step = [&](Value x) {
    return channels_last ? merge_axes(x, 2) : to_channels_last(x);
  };
  const auto as_given = [&](Value x) {
    return channels_last ? reshape(x, concat({extents_of(x, 0, 2), extents_of(node[0], 2)}, 0))
                         : to_channels_first(x);
  };
  const int64_t dilation = node.integer("dilation", 1),
                kept = checked_multiply(node[1].extent(2) - 1, dilation);
  const Value x = node[3] ? concat({by_step(node[3]), by_step(node[0])}, 1)
                          : pad(by_step(node[0]), {0, kept, 0}, {0, 0, 0});
  op::Conv conv{.groups = node[1].extent(0)};
  conv.window.dilations = {dilation};
  const Value y = apply(conv, {x, transpose(node[1], {2, 1, 0}), node[2]});
  const bool activates = node.choice("activation", {"none", "silu", "swish"}) > 0;
  return {as_given(activates ? map(Function::swish, y) : y),
          as_given(kept > 0 ? slice(x, 1, -kept, to_end) : slice(x, 1, 0, 0))};
}

Results lower_linear_attention(const Call& node) {
  if (node.integer("state_window", 0) != 0) unsupported("state_window is not supported");
  return lower_as("LinearAttention", node);
}

Results lower_linear_attention_gate(const Call& node) {
  const Value decay = node[2] * map(Function::softplus, cast(node[0], DType::float32) + node[1]);
  return {cast(decay, node[0].dtype()), node[3] ? sigmoid(node[3]) : Value()};
}

Results lower_gated_rms_norm(const Call& node) {
  const Value heads = split_axis(node[0], -1, {-1, node[1].extent(0)});
  const Value y = apply(op::LayerNorm{.epsilon = node.real("epsilon", 1e-5F), .center = false},
                        {heads, node[1]});
  const bool is_sigmoid = node.one_of("activation", {"silu", "swish", "sigmoid"}) == "sigmoid";
  return merge_axes(y, -2) * map(is_sigmoid ? Function::sigmoid : Function::swish, node[2]);
}

Results lower_gated_add(const Call& node) {
  node.refuse_inputs({3});
  return node[0] + node[1] * node[2];
}

}  // namespace

Operators microsoft_decoder_operators() {
  static constexpr Operator table[] = {
      {"CausalConvWithState", lower_causal_convolution, "", ranks},
      {"GatedAdd", lower_gated_add},
      {"GatedRMSNorm", lower_gated_rms_norm, "", ranks},
      {"GroupQueryAttention", lower_group_query_attention,
       "kv_cache_bit_width qk_norm_epsilon qk_output"},
      {"LinearAttention", lower_linear_attention},
      {"LinearAttentionGate", lower_linear_attention_gate},
      {"MRotaryEmbedding", lower_multimodal_rotary_embedding, "", ranks},
      {"RotaryEmbedding", lower_rotary_embedding, "", ranks},
  };
  return table;
}

}  // namespace forerun::import::onnx
