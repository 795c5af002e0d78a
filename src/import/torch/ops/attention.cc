// Attention, and the fused layers of nn.Transformer.

#include <cmath>
#include "graph/ops/products.h"
#include "import/torch/ops/lowering.h"

namespace forerun::import::torch {
namespace {

Value swap_heads(Value x) { return swap_axes(x, -3, -2); }

Value hiding(Value is_hidden, DType dtype) {
  return select(is_hidden, is_hidden.builder().scalar(dtype, -INFINITY), 0);
}

Value attention_weights(Value query, Value key, Value mask, double scale) {
  const Value scores = matmul(query, swap_axes(key, -2, -1)) * scale;
  return softmax(mask ? scores + mask : scores);
}

// The operands are [..., heads, steps, depth].
Value attend(Value query, Value key, Value value, Value mask, double scale) {
  const int rank = query.rank();
  const auto agree = [&](Value x) {
    return x.rank() == rank &&
           (rank < 4 || x.extent(0) == query.extent(0) || x.extent(0) == Shape::free);
  };
  const bool shares_heads = rank > 2 && (query.extent(-3) != 1 || key.extent(-3) == 1);
  if (rank > 4 || !shares_heads || !agree(key) || !agree(value) ||
      query.dtype() == DType::float64) {
    return matmul(attention_weights(query, key, mask, scale), value);
  }
  const auto by_step = [&](Value x) { return swap_heads(rank == 3 ? unsqueeze(x, {0}) : x); };
  const Value y = swap_heads(apply(op::Attention{static_cast<float>(scale)},
                                   {by_step(query), by_step(key), by_step(value), mask}));
  return rank == 3 ? squeeze(y, {0}) : y;
}

Value lower_scaled_dot_product(Call& call) {
  if (call.number("dropout_p", 0) > 0)
    unsupported("attention has dropout; call model.eval() before saving the model");
  const Value query = call[0], key = call[1];
  const DType dtype = query.dtype();
  Value mask = call["attn_mask"];
  // Exporters repeat a padding mask for each query.
  if (mask.op<op::Broadcast>() != nullptr && mask.operand(0).rank() == mask.rank())
    mask = mask.operand(0);
  if (mask)
    mask = mask.dtype() == DType::boolean ? hiding(logical_not(mask), dtype) : cast(mask, dtype);
  const bool may_hide_all = static_cast<bool>(mask);
  if (call.flag("is_causal")) {
    const Value future =
        hiding(less(unsqueeze(positions(query, -2), {1}), positions(key, -2)), dtype);
    mask = mask ? mask + future : future;
  }
  const double scale =
      call.has("scale") ? call.number("scale") : 1 / std::sqrt(call.fixed_extent(query, -1));
  const Value y = attend(query, key, call[2], mask, scale);
  if (!may_hide_all) return y;

  // A query that may see no key gives zeros.
  const Value is_blind = equal(reduce(Reduction::max, mask, {-1}, true), -INFINITY);
  if (is_blind.is_constant() && reduce_all(Reduction::max, is_blind).number() == 0.0) return y;
  return select(is_blind, 0, y);
}

// The fused layers take any mask for a boolean one, and a nested input brings its own.
Value fused_mask(Call& call) {
  constexpr int64_t of_padding = 1;
  const DType dtype = call[0].dtype();
  if (const Value present = call.item(0).as_view().steps_present)
    return hiding(logical_not(unsqueeze(present, {1, 2})), dtype);
  if (!call.has("mask")) return {};
  const Value is_hidden = call.operand("mask", DType::boolean);
  const bool is_by_batch =
      is_hidden.rank() == 2 && call.integer("mask_type", of_padding) == of_padding;
  return hiding(is_by_batch ? unsqueeze(is_hidden, {1, 2}) : is_hidden, dtype);
}

// Gives the result and the weights of each head.
Values multi_head(Call& call, const Values& inputs) {
  const int64_t heads = call.integer("num_heads");
  const Values weights = split(call["qkv_weight"], 0, 3), biases = split(call["qkv_bias"], 0, 3);
  Values projected;
  for (size_t part = 0; part < 3; ++part) {
    projected.push_back(
        swap_heads(split_axis(project(inputs[part], weights[part], biases[part]), 2, {heads, -1})));
  }
  const double scale = 1 / std::sqrt(call.number("embed_dim") / static_cast<double>(heads));
  const Value mask = fused_mask(call);
  const Value y =
      merge_axes(swap_heads(attend(projected[0], projected[1], projected[2], mask, scale)), 2);
  return {project(y, call["proj_weight"], call["proj_bias"]),
          attention_weights(projected[0], projected[1], mask, scale)};
}

Item nested(Call& call, Value padded, Value steps_present) {
  const Item result = call.heap().tensor(padded);
  result.as_view().steps_present = steps_present;
  return result;
}

Values lower_multi_head_attention(Call& call) {
  const Values results = multi_head(call, {call[0], call[1], call[2]});
  if (!call.flag("need_weights", true)) return {results[0], Value()};
  return {results[0], call.flag("average_attn_weights", true)
                          ? reduce(Reduction::mean, results[1], {1})
                          : results[1]};
}

Result lower_encoder_layer(Call& call) {
  const bool norm_first = call.flag("norm_first");
  const auto with_residual = [&](Value x, Key scale, Key bias, FunctionRef<Value(Value)> block) {
    const auto norm = [&](Value y) {
      return standardize(y, {-1}, call.number("eps"), call[scale], call[bias]);
    };
    return norm_first ? x + block(norm(x)) : norm(x + block(x));
  };
  Value x = call.operand(0, call["qkv_weight"].dtype());
  x = with_residual(x, "norm_weight_1", "norm_bias_1", [&](Value y) {
    return multi_head(call, {y, y, y})[0];
  });
  x = with_residual(x, "norm_weight_2", "norm_bias_2", [&](Value y) {
    const Value wide = project(y, call["ffn_weight_1"], call["ffn_bias_1"]);
    return project(call.flag("use_gelu") ? map(Function::gelu, wide) : relu(wide),
                   call["ffn_weight_2"], call["ffn_bias_2"]);
  });
  return nested(call, x, call.item(0).as_view().steps_present);
}

// The steps that are present, had they been moved to the front.
Value aligned_left(Call& call) {
  const Value present = call.operand(1, DType::int64);
  return less(positions(present, 1), reduce(Reduction::sum, present, {1}, true));
}

Value lower_to_padded_tensor(Call& call) {
  const Value present = call.item(0).as_view().steps_present;
  if (!present || !call.has("output_size"))
    unsupported("nested tensors are supported only within nn.TransformerEncoder");
  return select(unsqueeze(present, {2}), call[0], call.number("padding"));
}

}  // namespace

Operators attention_operators() {
  static constexpr Operator table[] = {
      {"_native_multi_head_attention", lower_multi_head_attention,
       "query key value embed_dim num_heads qkv_weight qkv_bias proj_weight proj_bias mask "
       "need_weights average_attn_weights mask_type"},
      {"_nested_tensor_from_mask",
       [](Call& call) { return Result(nested(call, call[0], aligned_left(call))); },
       "t mask mask_check"},
      {"_nested_tensor_from_mask_left_aligned",
       [](Call& call) {
         return Result(Item::of_number(reduce_all(
             Reduction::min, equal(aligned_left(call), call.operand(1, DType::boolean)))));
       },
       "t mask"},
      {"_scaled_dot_product_flash_attention_for_cpu",
       [](Call& call) {
         return Values{lower_scaled_dot_product(call), Value()};
       },
       "query key value dropout_p is_causal attn_mask scale"},
      {"_transformer_encoder_layer_fwd", lower_encoder_layer,
       "src embed_dim num_heads qkv_weight qkv_bias proj_weight proj_bias use_gelu norm_first eps "
       "norm_weight_1 "
       "norm_bias_1 norm_weight_2 norm_bias_2 ffn_weight_1 ffn_bias_1 ffn_weight_2 ffn_bias_2 mask "
       "mask_type"},
      {"scaled_dot_product_attention", lower_scaled_dot_product,
       "query key value attn_mask dropout_p is_causal scale enable_gqa"},
      {"to_padded_tensor", lower_to_padded_tensor, "self padding output_size"},
  };
  return table;
}

}  // namespace forerun::import::torch
