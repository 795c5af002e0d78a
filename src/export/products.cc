// Matrix products and attention.
#include "graph/ops/products.h"

#include "export/lowering.h"
#include "graph/ops/cached_attention.h"
#include "passes/layout/axis_order.h"

namespace forerun::exporter {
namespace {

constexpr int64_t attention_opset = 23;

Value swap_last_two(Value x) { return move_axis(x, -1, -2); }

Value integer_product(Value a, Value b, const Type& result) {
  const std::optional<Centered> left = as_centered(a), right = as_centered(b);
  if (!left || !right) return {};
  return apply(Onnx{.type = "MatMulInteger", .results = {result}},
               {left->bytes, right->bytes, left->zero_point, right->zero_point});
}

Values lower_matmul(const Use& use, const op::MatMul& op) {
  const Value a = op.transpose_a ? swap_last_two(use[0]) : use[0];
  const Value b = op.transpose_b ? swap_last_two(use[1]) : use[1];
  const bool is_dense = use[2] && is_float(a.dtype()) && a.has_rank() && a.rank() == 2 &&
                        b.has_rank() && b.rank() == 2;
  Value y = integer_product(a, b, use.results[0]);
  if (!y) y = is_dense ? use.as("Gemm", {a, b, use[2]})[0] : use.as("MatMul", {a, b})[0];
  return {with_epilogue(use[2] && !is_dense ? y + use[2] : y, use[3], op.activation)};
}

// [batch, steps, heads, depth], which ONNX's operators take with the last two axes merged, or else
// with the heads first.
struct Heads {
  Value query, key, value;

  bool is_fixed() const {
    return query.extent(2) != Shape::free && key.extent(2) != Shape::free &&
           value.extent(3) != Shape::free;
  }

  // `extra` are the operands after the first three, and `types` those of Forerun's results.
  Values attend(Onnx node, const Values& extra, const Types& types) const {
    const auto arranged = [&](Value x) {
      return is_fixed() ? merge_axes(x, 2) : passes::reorder(x, {0, 2, 1, 3});
    };
    Values operands{arranged(query), arranged(key), arranged(value)};
    operands.insert(operands.end(), extra.begin(), extra.end());
    if (is_fixed()) {
      node.attributes.push_back(
          {node.type == "Attention" ? "q_num_heads" : "num_heads", query.extent(2)});
      node.attributes.push_back({"kv_num_heads", key.extent(2)});
    }
    node.results = types;
    node.results[0] = {query.dtype(), Shape::filled(operands[0].rank(), Shape::free)};
    Values results = query.builder().add(node, operands);
    results[0] = is_fixed() ? reshape(results[0], {0, 0, query.extent(2), value.extent(3)})
                            : transpose(results[0], {0, 2, 1, 3});
    return results;
  }
};

// ONNX Runtime does not broadcast a mask along its last two axes.
Value full_mask(Value mask, Value queries, Value keys) {
  return mask ? broadcast(mask, concat({queries, keys}, 0)) : mask;
}

Values lower_attention(const Use& use, const op::Attention& op) {
  const Heads heads{use[0], use[1], use[2]};
  const Onnx node{"Attention", {{"scale", double{op.scale}}}, attention_opset};
  return heads.attend(node, {full_mask(use[3], extent_of(use[0], 1), extent_of(use[1], 1))},
                      use.results);
}

// Only ONNX Runtime's own operator knows caches with room to spare.
Values lower_grouped_attention(const Use& use, const op::CachedAttention& op, const Heads& heads) {
  using Cached = op::CachedAttention;
  if (!op.causal || !heads.is_fixed() || !use[Cached::room])
    unsupported("its form of cache cannot be written as ONNX");
  Onnx node{"com.microsoft.GroupQueryAttention",
            {{"scale", double{op.scale}},
             {"softcap", double{op.softcap}},
             {"local_window_size", op.window > 0 ? op.window : -1},
             {"do_rotary", int64_t{static_cast<bool>(use[Cached::cosines])}},
             {"rotary_interleaved", int64_t{op.interleaved}}}};
  const Value places = use[Cached::positions];
  return heads.attend(
      node,
      {use[Cached::past_key], use[Cached::past_value], cast(use[Cached::lengths] - 1, DType::int32),
       as_scalar(cast(use[Cached::room], DType::int32)), use[Cached::cosines], use[Cached::sines],
       places ? cast(places, DType::int64) : places, use[Cached::mask], use[Cached::sinks]},
      use.results);
}

// ONNX's caches have the type of the queries.
Values with_float_caches(const Use& use) {
  using Cached = op::CachedAttention;
  Values operands = use.in;
  for (const size_t past : {Cached::past_key, Cached::past_value})
    operands[past] = cast(operands[past], DType::float32);
  Values results = use.builder().add(use.op, operands);
  for (size_t index = 0; index < results.size(); ++index)
    results[index] = cast(results[index], use.results[index].dtype);
  return results;
}

Values lower_cached_attention(const Use& use, const op::CachedAttention& op) {
  using Cached = op::CachedAttention;
  if (use[Cached::past_key] && use[Cached::past_key].dtype() != DType::float32)
    return with_float_caches(use);
  const Heads heads{use[Cached::query], use[Cached::key], use[Cached::value]};
  const Value past = use[Cached::past_key];
  const bool is_plain =
      heads.key && !op.evicts && !use[Cached::beams] && use.results[1].dtype == heads.query.dtype();
  if (is_plain && use[Cached::lengths]) return lower_grouped_attention(use, op, heads);
  if (!is_plain || op.window > 0 || use[Cached::sinks] || use[Cached::cosines]) {
    unsupported("its form of cache cannot be written as ONNX");
  }
  Onnx node{"Attention",
            {{"is_causal", int64_t{op.causal}}, {"softcap", double{op.softcap}}},
            attention_opset + (op.mask_may_be_short ? 1 : 0)};
  if (op.scale != 0) node.attributes.push_back({"scale", double{op.scale}});
  const Value keys = op.mask_may_be_short ? use.builder().integers({1})
                     : past               ? extent_of(past, 2) + extent_of(heads.key, 1)
                                          : extent_of(heads.key, 1);
  const Value mask = full_mask(use[Cached::mask], extent_of(heads.query, 1), keys);
  if (past) return heads.attend(node, {mask, past, use[Cached::past_value]}, use.results);
  return {heads.attend(node, {mask}, {use.results[0]})[0], move_axis(heads.key, 1, 2),
          move_axis(heads.value, 1, 2)};
}

}  // namespace

Value with_epilogue(Value y, Value residual, const Function& activation) {
  if (residual) y = y + residual;
  return activation.kind == Function::identity ? y : map(activation, y);
}

Values lower_products(const Use& use) {
  if (const auto* product = use.op.as<op::MatMul>()) return lower_matmul(use, *product);
  if (const auto* attention = use.op.as<op::Attention>()) return lower_attention(use, *attention);
  if (const auto* cached = use.op.as<op::CachedAttention>())
    return lower_cached_attention(use, *cached);
  return {};
}

}  // namespace forerun::exporter
