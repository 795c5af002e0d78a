// Puts some nodes of a graph, or of a builder, into a graph of their own.
#pragma once

#include <algorithm>
#include <span>
#include <utility>

#include "core/fail.h"
#include "graph/graph.h"

namespace forerun {

// See `Graph::subgraph`. Items are moved out of lists that are not const. `numbers` is a table by
// value that starts as zeros: a vector where most values are taken, and else a map.
template <class ValueList, class NodeList, class Table>
Graph extract(ValueList& values, NodeList& nodes, std::span<const int32_t> node_indices,
              std::span<const ValueId> inputs, std::span<const ValueId> outputs, Table numbers) {
  Graph graph;
  graph.nodes.reserve(node_indices.size());
  size_t most_values = inputs.size() + outputs.size();
  for (const int32_t index : node_indices)
    most_values += nodes[index].inputs.size() + nodes[index].outputs.size();
  graph.values.reserve(std::min(most_values, values.size() + inputs.size()));
  const auto define = [&](ValueId old, auto&& info) {
    graph.values.push_back(std::forward<decltype(info)>(info));
    const auto count = static_cast<ValueId>(graph.values.size());
    if (ValueId& number = numbers[old]; number == 0) number = count;
    return count - 1;
  };
  const auto use = [&](ValueId old) {
    if (old == no_value) return no_value;
    if (const ValueId number = numbers[old]; number != 0) return number - 1;
    if (!values[old].literal.allocated()) invalid("a tensor is read that nothing computes");
    return define(old, std::move(values[old]));
  };

  for (const ValueId input : inputs)
    graph.inputs.push_back(define(input, ValueInfo{values[input].type}));
  for (const int32_t index : node_indices) {
    const auto producer = static_cast<int32_t>(graph.nodes.size());
    Node& node = graph.nodes.emplace_back(std::move(nodes[index]));
    for (ValueId& input : node.inputs) input = use(input);
    for (ValueId& output : node.outputs) {
      output = define(output, std::move(values[output]));
      graph.values.back().producer = producer;
    }
  }
  for (const ValueId output : outputs) graph.outputs.push_back(use(output));
  return graph;
}

}  // namespace forerun
