// Copies some nodes of a graph, or of a builder, into a graph of their own.
#pragma once

#include <memory_resource>
#include <span>
#include <unordered_map>

#include "core/fail.h"
#include "graph/graph.h"

namespace forerun {

// See `Graph::subgraph`.
template <class ValueList, class NodeList>
Graph extract(const ValueList& values, const NodeList& nodes, std::span<const int32_t> node_indices,
              std::span<const ValueId> inputs, std::span<const ValueId> outputs) {
  Graph graph;
  graph.nodes.reserve(node_indices.size());
  size_t most_values = inputs.size() + outputs.size();
  for (const int32_t index : node_indices)
    most_values += nodes[index].inputs.size() + nodes[index].outputs.size();
  graph.values.reserve(most_values);
  std::pmr::monotonic_buffer_resource memory;
  std::pmr::unordered_map<ValueId, ValueId> renamed(most_values, &memory);
  const auto define = [&](ValueId old, const ValueInfo& info) {
    const auto id = static_cast<ValueId>(graph.values.size());
    graph.values.push_back(info);
    renamed.emplace(old, id);
    return id;
  };
  const auto use = [&](ValueId old) {
    if (old == no_value) return no_value;
    if (const auto found = renamed.find(old); found != renamed.end()) return found->second;
    if (!values[old].literal.allocated()) invalid("a tensor is read that nothing computes");
    return define(old, values[old]);
  };

  for (const ValueId input : inputs) graph.inputs.push_back(define(input, {values[input].type}));
  for (const int32_t index : node_indices) {
    Node node = nodes[index];
    for (ValueId& input : node.inputs) input = use(input);
    for (ValueId& output : node.outputs) {
      output = define(output, values[output]);
      graph.values.back().producer = static_cast<int32_t>(graph.nodes.size());
    }
    graph.nodes.push_back(std::move(node));
  }
  for (const ValueId output : outputs) graph.outputs.push_back(use(output));
  return graph;
}

}  // namespace forerun
