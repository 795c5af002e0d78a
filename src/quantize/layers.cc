#include "quantize/layers.h"

#include "export/lowering.h"
#include "graph/ops/products.h"
#include "graph/ops/spatial.h"
#include "graph/rewrite.h"

namespace forerun::quantizer {
namespace {

// A smaller table is more likely a list of anchors or of class numbers than an embedding.
constexpr int64_t smallest_table = 1 << 14;

bool is_depthwise(const op::Conv* conv, const Type& weights) {
  return conv != nullptr && conv->groups > 1 && weights.extent(-2) == 1;
}

// Float constants, and not those that the file has quantised already.
std::vector<bool> find_float_weights(const Graph& graph) {
  std::vector<bool> is_rounded(graph.values.size()), is_float(graph.values.size());
  for (const Node& node : graph.nodes) {
    const ValueId first = node.input(0);
    const bool widens = node.op.is<op::Cast>() && is_integer(graph.type(first).dtype);
    for (const ValueId output : node.outputs) {
      is_rounded[output] =
          widens || node.op.is<op::Dequantize>() || (first != no_value && is_rounded[first]);
    }
  }
  for (size_t id = 0; id < graph.values.size(); ++id) {
    const ValueInfo& value = graph.values[id];
    is_float[id] = value.is_constant && !is_rounded[id] && value.type.dtype == DType::float32 &&
                   value.type.is_static() && value.type.shape->rank() >= 2 &&
                   value.type.shape->count() > 0;
  }
  return is_float;
}

}  // namespace

std::vector<WeightedLayer> find_layers(const Graph& graph) {
  const std::vector<bool> is_weights = find_float_weights(graph);
  std::vector<WeightedLayer> layers;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    const auto* gather = node.op.as<op::Gather>();
    const auto* product = node.op.as<op::MatMul>();
    if (!node.op.is_one_of<op::Conv, op::ConvTranspose, op::MatMul, op::Gather, op::Recurrent>())
      continue;
    const size_t operand = gather != nullptr ? 0 : 1;
    if (graph.values[node.outputs[0]].is_constant || !is_weights[node.inputs[operand]]) continue;
    const Shape& shape = *graph.type(node.inputs[operand]).shape;
    const ValueId bias = node.input(2);
    const bool has_fixed_bias = bias == no_value || graph.values[bias].is_constant;
    if (gather != nullptr) {
      if (gather->axis == 0 && shape.rank() == 2 && shape.count() >= smallest_table)
        layers.push_back({index, 0, 0, false});
    } else if (product != nullptr) {
      if (shape.rank() != 2) continue;
      layers.push_back(
          {index, 1, product->transpose_b ? 0 : 1, has_fixed_bias && !product->transpose_a});
    } else {
      // ONNX has one scale for the outputs with one index in all groups of a transposed
      // convolution.
      const auto* transposed = node.op.as<op::ConvTranspose>();
      if (transposed != nullptr && transposed->groups > 1) continue;
      layers.push_back({index, 1, shape.rank() - 1,
                        has_fixed_bias && shape.rank() <= 4 && !node.op.is<op::Recurrent>()});
    }
  }
  return layers;
}

Graph with_plain_depthwise(const Graph& graph, Evaluator evaluator) {
  return rewrite(graph, evaluator, [](const Site& site) -> Values {
    const auto* conv = site.op<op::Conv>();
    if (conv == nullptr || !is_depthwise(conv, site[1].type())) return {};
    if (!site[3] && conv->activation.kind == Function::clamp) return {};
    op::Conv plain = *conv;
    plain.activation = {};
    return {exporter::with_epilogue(apply(plain, {site[0], site[1], site[2]}), site[3],
                                    conv->activation)};
  });
}

std::vector<Rounding> plan_roundings(const Graph& graph, const std::vector<WeightedLayer>& layers) {
  std::vector<Rounding> roundings(graph.values.size());
  const auto round = [&](ValueId value, Rounding how) {
    if (!graph.values[value].is_constant) roundings[value] = std::max(roundings[value], how);
  };
  std::vector<bool> is_conv(graph.nodes.size());
  for (const WeightedLayer& layer : layers) {
    const Node& node = graph.nodes[layer.node];
    if (!layer.takes_bytes) continue;
    is_conv[layer.node] = !node.op.is<op::MatMul>();
    round(node.inputs[0], is_conv[layer.node] ? Rounding::for_all : Rounding::for_layers);
    if (is_depthwise(node.op.as<op::Conv>(), graph.type(node.inputs[1])))
      round(node.outputs[0], Rounding::for_all);
  }
  // A sum that ends in 8 bits, perhaps after a clamp, is taken on bytes.
  std::vector<bool> ends_in_bytes(graph.values.size());
  for (size_t index = graph.nodes.size(); index-- > 0;) {
    const Node& node = graph.nodes[index];
    const ValueId result = node.outputs[0];
    if (roundings[result] != Rounding::for_all && !ends_in_bytes[result]) continue;
    if (is_conv[index] && node.op.is<op::Conv>() && node.input(3) != no_value)
      round(node.input(3), Rounding::for_all);
    const auto* map = node.op.as<op::Map>();
    if (map != nullptr && map->function.kind == Function::clamp)
      ends_in_bytes[node.inputs[0]] = true;
    if (map == nullptr || map->function.kind != Function::add) continue;
    const auto is_of_conv = [&](ValueId term) {
      const int32_t producer = graph.values[term].producer;
      return roundings[term] == Rounding::for_all || (producer >= 0 && is_conv[producer]);
    };
    if (!is_of_conv(node.inputs[0]) || !is_of_conv(node.inputs[1])) continue;
    for (const ValueId term : node.inputs) round(term, Rounding::for_all);
  }
  return roundings;
}

}  // namespace forerun::quantizer
