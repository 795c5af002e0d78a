// The fused float operators that ONNX Runtime's optimisers write, taken apart again.
#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/ops/products.h"
#include "import/onnx/operators.h"
#include "import/onnx/ops/axes.h"
#include "import/onnx/ops/quantization.h"

namespace forerun::import::onnx {
namespace {

constexpr float default_epsilon = 1e-12F;

Value plus_optional(Value x, Value term) { return term ? x + term : x; }

template <Function::Kind kind>
Results biased(const Call& node) {
  return map(kind, plus_optional(node[0], node[1]));
}

Results lower_quick_gelu(const Call& node) {
  return node[0] * sigmoid(node[0] * node.real("alpha", 1.702F));
}

Results lower_bias_add(const Call& node) { return node[0] + node[1] + node[2]; }

Results lower_bias_split_gelu(const Call& node) {
  const Values halves = split(node[0] + node[1], -1, 2);
  return halves[0] * map(Function::gelu, halves[1]);
}

Results lower_skip_layer_normalization(const Call& node) {
  const Value sum = plus_optional(node[0], node[4]) + node[1];
  return {
      standardize(sum, {-1}, node.real("epsilon", default_epsilon), node[2], node[3]), {}, {}, sum};
}

Results lower_skip_rms_normalization(const Call& node) {
  const Value sum = plus_optional(node[0], node[3]) + node[1];
  const op::LayerNorm norm{.epsilon = node.real("epsilon", default_epsilon), .center = false};
  return {apply(norm, {sum, node[2]}), {}, {}, sum};
}

Results lower_embed_layer_normalization(const Call& node) {
  enum Input : uint8_t {
    words,
    segments,
    word_table,
    place_table,
    segment_table,
    scale,
    bias,
    mask,
    places
  };
  Value sum = gather(node[word_table], node[words]) +
              gather(node[place_table], node[places] ? node[places] : positions(node[words], 1));
  if (node[segments]) sum = sum + gather(node[segment_table], node[segments]);
  const Value kept =
      node[mask] ? cast(equal(node[mask], 1), DType::int32) : full_like(node[words], 0);
  return {standardize(sum, {-1}, node.real("epsilon", default_epsilon), node[scale], node[bias]),
          reduce(Reduction::sum, kept, {1}), sum};
}

// The five tables are followed by the mask, then by their scales and then by their zero points.
Results lower_quantized_embed_layer_normalization(const Call& node) {
  Values inputs{node[0], node[1]};
  for (size_t table = 2; table < 7; ++table) {
    inputs.push_back(node[table] ? dequantize(node[table], node[table + 6], node[table + 11])
                                 : Value());
  }
  inputs.push_back(node[7]);
  return lower_embed_layer_normalization(node.with(inputs));
}

Results lower_group_norm(const Call& node) {
  const bool channels_last = node.flag("channels_last", true);
  const Value x = channels_last ? node[0] : to_channels_last(node[0]);
  const Value groups = split_axis(x, 3, {node.integer("groups"), -1});
  Value y = merge_axes(standardize(groups, {1, 2, 4}, node.real("epsilon", 1e-5F)), 3) *
                cast(node[1], x.dtype()) +
            cast(node[2], x.dtype());
  if (node.flag("activation")) y = map(Function::swish, y);
  return channels_last ? y : to_channels_first(y);
}

Value activate(const Call& node, Value x, float alpha, float beta) {
  const Function functions[] = {{},
                                Function::relu(),
                                {Function::tanh},
                                {Function::sigmoid},
                                {Function::leaky_relu, alpha},
                                {Function::clamp, alpha, beta},
                                {Function::hard_sigmoid, alpha, beta},
                                {Function::hard_swish},
                                {Function::elu, alpha},
                                {Function::softplus},
                                {Function::softsign}};
  return map(functions[node.choice(
                 "activation", {"", "Relu", "Tanh", "Sigmoid", "LeakyRelu", "Clip", "HardSigmoid",
                                "HardSwish", "Elu", "Softplus", "Softsign"})],
             x);
}

Results lower_fused_conv(const Call& node) {
  std::vector<float> parameters = node.reals("activation_params");
  parameters.resize(2);
  return activate(node, plus_optional(lower_as("Conv", node)[0], node[3]), parameters[0],
                  parameters[1]);
}

Results lower_fused_gemm(const Call& node) {
  return activate(node, lower_as("Gemm", node)[0], node.real("activation_alpha", 0),
                  node.real("activation_beta", 0));
}

Results lower_fused_matmul(const Call& node) {
  const auto factor = [&](size_t index, std::string_view name) {
    return node.flag(name) ? move_axis(node[index], 0, -2) : node[index];
  };
  return apply(op::MatMul{node.flag("transA"), node.flag("transB")},
               {factor(0, "transBatchA"), factor(1, "transBatchB")}) *
         node.real("alpha", 1);
}

}  // namespace

Operators microsoft_fused_operators() {
  static constexpr Operator table[] = {
      {"BiasAdd", lower_bias_add},
      {"BiasGelu", biased<Function::gelu>},
      {"BiasSplitGelu", lower_bias_split_gelu},
      {"EmbedLayerNormalization", lower_embed_layer_normalization, "epsilon mask_index_type"},
      {"FastGelu", biased<Function::gelu_tanh>},
      {"FusedConv", lower_fused_conv,
       "activation activation_params auto_pad dilations group kernel_shape pads strides"},
      {"FusedGemm", lower_fused_gemm,
       "activation activation_alpha activation_beta alpha beta transA transB"},
      {"FusedMatMul", lower_fused_matmul, "alpha transA transB transBatchA transBatchB"},
      {"Gelu", biased<Function::gelu>},
      {"GridSample", [](const Call& node) { return lower_as("GridSample", node); },
       "align_corners mode padding_mode"},
      {"GroupNorm", lower_group_norm, "activation channels_last epsilon groups"},
      {"QEmbedLayerNormalization", lower_quantized_embed_layer_normalization},
      {"QuickGelu", lower_quick_gelu, "alpha"},
      {"SkipLayerNormalization", lower_skip_layer_normalization, "epsilon"},
      {"SkipSimplifiedLayerNormalization", lower_skip_rms_normalization, "epsilon"},
      {"TransposeMatMul", lower_fused_matmul, "alpha transA transB"},
      {"Trilu", [](const Call& node) { return lower_as("Trilu", node); }, "upper"},
  };
  return table;
}

}  // namespace forerun::import::onnx
