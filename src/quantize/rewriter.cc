#include "quantize/rewriter.h"

#include <algorithm>

#include "backends/cpu/backend.h"
#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/control_flow.h"
#include "graph/ops/products.h"
#include "graph/ops/spatial.h"

namespace forerun::quantizer {
namespace {

// A bias is an int32 in the units of its layer's sums, and must leave room for them.
constexpr double largest_bias = 0x1p30;

Value vector_of(Builder& builder, const std::vector<float>& values) {
  return builder.constant(Tensor::of<float>({std::ssize(values)}, values));
}

// What the change in the weights [taps..., inputs of a group, outputs] adds to each output's mean.
Value mean_shift(Value change, Value input_means, int64_t groups) {
  const Value by_input =
      reduce(Reduction::sum, reshape(change, {-1, change.extent(-2), change.extent(-1)}), {0});
  const Value means = unsqueeze(transpose(reshape(input_means, {groups, -1}), {1, 0}), {2});
  return merge_axes(reduce(Reduction::sum, split_axis(by_input, 1, {groups, -1}) * means, {0}), 0);
}

Value rounded(Value x, const Levels& levels) {
  const Value scale = x.builder().scalar(DType::float32, levels.scale);
  const Value zero_point = x.builder().scalar(DType::uint8, levels.zero_point);
  return apply(op::Dequantize{},
               {apply(op::Quantize{}, {x, scale, zero_point}), scale, zero_point});
}

Bodies with_rounded_weights(Bodies bodies, QuantizeMode mode) {
  for (std::shared_ptr<const Graph>& body : bodies) {
    Rewriter rewriter(*body, mode == QuantizeMode::int8 ? QuantizeMode::weights8 : mode);
    body = std::make_shared<const Graph>(
        rewriter.quantized({.chosen = std::vector(rewriter.layer_count(), true)}));
  }
  return bodies;
}

bool has_layers_within(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const Node& node) {
    return std::ranges::any_of(node.bodies, [](const auto& body) {
      return !find_layers(*body).empty() || has_layers_within(*body);
    });
  });
}

}  // namespace

Rewriter::Rewriter(const Graph& graph, QuantizeMode mode)
    : graph_(mode == QuantizeMode::int8 ? with_plain_depthwise(graph, cpu::evaluate) : graph),
      mode_(mode),
      layers_(find_layers(graph_)) {
  if (mode == QuantizeMode::int8) {
    const std::vector<Rounding> roundings = plan_roundings(graph_, layers_);
    for (ValueId value = 0; value < std::ssize(roundings); ++value) {
      if (roundings[value] != Rounding::none) statistics_[value];
    }
  }
}

std::string Rewriter::layer_name(size_t layer) const {
  const Node& node = graph_.nodes[layers_[layer].node];
  return node.layer ? node.layer->name : std::string(node.op.name());
}

bool Rewriter::has_layers_in_bodies() const { return has_layers_within(graph_); }

Graph Rewriter::probing_graph() const {
  Graph exposing = graph_;
  for (const auto& entry : statistics_) exposing.outputs.push_back(entry.first);
  Builder builder(cpu::evaluate);
  Values inputs;
  for (const ValueId input : graph_.inputs) inputs.push_back(builder.input(graph_.type(input)));
  Values outputs = inline_graph(builder, exposing, inputs);
  const Values observed(outputs.begin() + std::ssize(graph_.outputs), outputs.end());
  outputs.resize(graph_.outputs.size());
  for (const Value x : observed)
    std::ranges::copy(Statistics::probe(x), std::back_inserter(outputs));
  return std::move(builder).finish(inputs, outputs);
}

void Rewriter::observe(std::span<const Tensor> probes) {
  for (auto& [value, statistics] : statistics_) {
    statistics.add(probes.first(Statistics::probe_count));
    probes = probes.subspan(Statistics::probe_count);
  }
}

bool Rewriter::runs_on_bytes(const WeightedLayer& layer) const {
  const auto input = statistics_.find(graph_.nodes[layer.node].inputs[0]);
  return layer.takes_bytes && input != statistics_.end() && input->second.is_usable();
}

const Rewriter::Prepared& Rewriter::prepare(const WeightedLayer& layer, const Site& site) {
  const auto [entry, is_new] = prepared_.try_emplace(layer.node);
  Prepared& prepared = entry->second;
  if (!is_new) return prepared;
  const Value weights = site.builder.constant(site[layer.operand].tensor());
  const bool is_matrix = site.op<op::MatMul>() != nullptr;
  const auto upright = [&](Value x) {
    return is_matrix && layer.axis == 0 ? transpose(x, {1, 0}) : x;
  };
  if (mode_ == QuantizeMode::weights4 && is_matrix &&
      upright(weights).extent(0) % block_size == 0) {
    prepared.weights = round_by_block(upright(weights));
    return prepared;
  }
  if (!runs_on_bytes(layer)) {
    prepared.weights = round_by_channel(upright(weights), is_matrix ? 1 : layer.axis);
    return prepared;
  }
  // A channel that has died in training has a bias and next to no weights.
  const Statistics& input = statistics_.at(site.node.inputs[0]);
  const double finest = input.levels(Ranging::extremes).scale / Statistics::most_narrowing;
  const Value least_scale =
      site[2] ? map(Function::abs, site[2]) / (finest * largest_bias) : Value();
  prepared.weights = round_by_channel(upright(weights), weights.rank() - 1, least_scale);
  prepared.weights.make_unsigned(site.builder);
  // Only some taps of a transposed convolution reach each output.
  if (site.op<op::ConvTranspose>() != nullptr) return prepared;
  const Value change = prepared.weights.dequantized(site.builder) - upright(weights);
  const int64_t groups = is_matrix ? 1 : site.op<op::Conv>()->groups;
  prepared.mean_shift =
      mean_shift(change, vector_of(site.builder, input.channel_means()), groups).tensor();
  return prepared;
}

Values Rewriter::quantize_layer(const WeightedLayer& layer, const Site& site, const Recipe& recipe,
                                Values operands) {
  Builder& builder = site.builder;
  const Prepared& prepared = prepare(layer, site);
  operands[layer.operand] = prepared.weights.dequantized(builder);
  if (runs_on_bytes(layer)) {
    operands.resize(std::max<size_t>(operands.size(), 3));
    Value& bias = operands[2];
    if (recipe.corrects_biases && prepared.mean_shift.allocated()) {
      const Value shift = builder.constant(prepared.mean_shift);
      bias = bias ? bias - shift : -shift;
    }
    if (bias) {
      const Value unit =
          merge_axes(builder.constant(prepared.weights.scale), 0) * operands[0].operand(1);
      bias = apply(op::Dequantize{}, {cast(map(Function::round, bias / unit), DType::int32), unit,
                                      builder.scalar(DType::int32, 0)});
    }
  }
  const auto* product = site.op<op::MatMul>();
  if (product == nullptr) return site.copy(operands);
  return builder.add(op::MatMul{product->transpose_a, false, product->activation}, operands);
}

Graph Rewriter::switching_graph(const Recipe& recipe) {
  Builder builder(cpu::evaluate);
  Values inputs;
  for (const ValueId input : graph_.inputs) inputs.push_back(builder.input(graph_.type(input)));
  const Value chosen = builder.input({DType::int64, Shape{}});
  const Values outputs = inline_graph(builder, graph_, inputs, [&](const Site& site) -> Values {
    const auto layer = std::ranges::find(
        layers_, static_cast<size_t>(&site.node - graph_.nodes.data()), &WeightedLayer::node);
    if (layer == layers_.end()) return {};
    const auto in_levels = [&] {
      Values operands = site.operands;
      if (runs_on_bytes(*layer)) {
        operands[0] =
            rounded(operands[0], statistics_.at(site.node.inputs[0]).levels(recipe.ranging));
      }
      return quantize_layer(*layer, site, recipe, operands);
    };
    return if_else(equal(chosen, static_cast<double>(layer - layers_.begin())), in_levels,
                   [&] { return site.copy(); });
  });
  inputs.push_back(chosen);
  return std::move(builder).finish(inputs, outputs);
}

Graph Rewriter::quantized(const Recipe& recipe) {
  std::vector<WeightedLayer> on_bytes;
  std::vector<const WeightedLayer*> by_node(graph_.nodes.size());
  for (size_t index = 0; index < layers_.size(); ++index) {
    if (!recipe.chosen[index]) continue;
    by_node[layers_[index].node] = &layers_[index];
    if (runs_on_bytes(layers_[index])) on_bytes.push_back(layers_[index]);
  }
  const std::vector<Rounding> roundings = plan_roundings(graph_, on_bytes);
  std::map<ValueId, Value> in_bytes;
  return rewrite(graph_, cpu::evaluate, [&](const Site& site) {
    const WeightedLayer* layer = by_node[&site.node - graph_.nodes.data()];
    Values operands = site.operands;
    for (size_t index = 0; index < operands.size(); ++index) {
      const ValueId id = site.node.inputs[index];
      const bool feeds_layer = index == 0 && layer != nullptr && runs_on_bytes(*layer);
      const bool is_held =
          id != no_value && roundings[id] == Rounding::for_all && statistics_.at(id).is_usable();
      if (!feeds_layer && !is_held) continue;
      Value& known = in_bytes[id];
      if (!known) known = rounded(operands[index], statistics_.at(id).levels(recipe.ranging));
      operands[index] = known;
    }
    if (layer != nullptr) return quantize_layer(*layer, site, recipe, operands);
    return site.builder.add(site.node.op, operands, with_rounded_weights(site.node.bodies, mode_));
  });
}

}  // namespace forerun::quantizer
