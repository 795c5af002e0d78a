#include "runtime/gpu/decoder_parts.h"

#include <algorithm>
#include <set>

#include "backends/gpu/language/block_weights.h"
#include "graph/builder.h"
#include "graph/ops/products.h"

namespace forerun {
namespace {

using A = op::CachedAttention;
using R = gpu::ResidentAttention;

enum class Home : uint8_t { host, gpu, cache };

bool starts_body(const Graph& graph, const Node& node) {
  return node.op.is_one_of<A, gpu::BlockWeights>() ||
         (node.op.is<op::MatMul>() && graph.values[node.inputs[1]].is_constant);
}

std::optional<DecoderParts::Layer> as_layer(const Graph& graph, const Node& node,
                                            const std::vector<Home>& homes) {
  if (node.input(A::key) == no_value || node.input(A::past_key) == no_value ||
      node.op.as<A>()->evicts)
    return {};
  for (size_t index = A::past_key; index < node.inputs.size(); ++index) {
    if (node.inputs[index] != no_value && homes[node.inputs[index]] != Home::host) return {};
  }
  const Type &keys = graph.type(node.outputs[A::present_key]),
             &values = graph.type(node.outputs[A::present_value]);
  const auto fits = [](int64_t size) {
    return size > 0 && size % 4 == 0 && size <= R::widest_head;
  };
  if (keys.dtype == DType::bfloat16 || keys.extent(1) <= 0 || !fits(keys.extent(3)) ||
      !fits(values.extent(3)))
    return {};
  return DecoderParts::Layer{node, keys.dtype, keys.extent(1), keys.extent(3), values.extent(3)};
}

// Whether the body reads this operand of the node as it is.
bool is_fed(const Node& node, size_t index) {
  return !node.op.is<A>() || index < A::past_key || index >= A::sinks;
}

}  // namespace

std::optional<DecoderParts> DecoderParts::of(const Graph& graph) {
  if (std::ranges::none_of(graph.nodes, [](const Node& node) { return node.op.is<A>(); }))
    return {};
  DecoderParts parts;
  std::vector<Home> homes(graph.values.size(), Home::host);
  std::vector<int32_t> prelude_nodes;
  std::set<ValueId> prepared, masks, feeds, results;
  const auto need = [&](ValueId value) {
    if (homes[value] == Home::host && graph.values[value].producer >= 0) prepared.insert(value);
  };
  for (int32_t index = 0; index < std::ssize(graph.nodes); ++index) {
    const Node& node = graph.nodes[index];
    const auto reads = [&](Home home) {
      return std::ranges::any_of(node.inputs,
                                 [&](ValueId in) { return in != no_value && homes[in] == home; });
    };
    if (reads(Home::cache)) return {};
    if (!reads(Home::gpu) && !starts_body(graph, node)) {
      prelude_nodes.push_back(index);
      continue;
    }
    parts.body_nodes.push_back(index);
    for (size_t at = 0; at < node.inputs.size(); ++at) {
      const ValueId input = node.inputs[at];
      if (input == no_value || homes[input] != Home::host) continue;
      need(input);
      if (is_fed(node, at) && !graph.values[input].literal.allocated()) feeds.insert(input);
    }
    for (const ValueId output : node.outputs) homes[output] = Home::gpu;
    if (!node.op.is<A>()) continue;
    std::optional<Layer> layer = as_layer(graph, node, homes);
    if (!layer) return {};
    layer->first_column = std::exchange(parts.ledger_width, parts.ledger_width + layer->record());
    parts.layers.push_back(*layer);
    homes[node.outputs[A::present_key]] = homes[node.outputs[A::present_value]] = Home::cache;
    if (node.input(A::mask) != no_value) masks.insert(node.input(A::mask));
  }
  for (const ValueId output : graph.outputs) {
    need(output);
    if (homes[output] == Home::gpu) results.insert(output);
  }
  parts.prepared.assign(prepared.begin(), prepared.end());
  parts.masks.assign(masks.begin(), masks.end());
  parts.feeds.assign(feeds.begin(), feeds.end());
  parts.results.assign(results.begin(), results.end());
  parts.whole = graph;
  parts.prelude = graph.subgraph(prelude_nodes, graph.inputs, parts.prepared);
  return parts;
}

Graph DecoderParts::body(std::span<const gpu::BufferRef> caches, Evaluator evaluator) const {
  Builder builder(evaluator);
  Values inputs{builder.input({DType::int32, Shape::filled(2, Shape::free)})};
  for (size_t index = 0; index < masks.size(); ++index)
    inputs.push_back(builder.input({DType::float32, Shape::filled(4, Shape::free)}));
  Values values(whole.values.size());
  for (const ValueId feed : feeds) inputs.push_back(values[feed] = builder.input(whole.type(feed)));

  Value ledger;
  int64_t layer = 0;
  for (const int32_t index : body_nodes) {
    const Node& node = whole.nodes[index];
    Values operands(node.inputs.size());
    for (size_t at = 0; at < operands.size(); ++at) {
      const ValueId input = node.inputs[at];
      if (input == no_value || !is_fed(node, at)) continue;
      if (!values[input]) values[input] = builder.constant(whole.values[input].literal);
      operands[at] = values[input];
    }
    builder.set_layer(node.layer);
    const auto* attention = node.op.as<A>();
    if (attention == nullptr) {
      const Values made = builder.add(node.op, operands, node.bodies);
      for (size_t at = 0; at < made.size(); ++at) values[node.outputs[at]] = made[at];
      continue;
    }
    operands[R::counts] = inputs[0];
    operands[R::ledger] = ledger;
    if (const ValueId mask = node.input(A::mask); mask != no_value)
      operands[A::mask] = inputs[1 + (std::ranges::find(masks, mask) - masks.begin())];
    const Values made =
        builder.add(R{*attention, node.input(A::lengths) != no_value, layer, layers[layer].record(),
                      layers[layer].first_column, ledger_width, caches[layer]},
                    operands);
    values[node.outputs[A::attended]] = made[0];
    ledger = made[1];
    ++layer;
  }
  Values outputs;
  for (const ValueId result : results) outputs.push_back(values[result]);
  outputs.push_back(ledger);
  return std::move(builder).finish(inputs, outputs);
}

}  // namespace forerun
