#include "runtime/pieces.h"

#include <map>
#include <set>

namespace forerun {

std::vector<Piece> cut_by_level(const Graph& graph, std::span<const int> levels) {
  struct Members {
    std::set<int32_t> nodes;
    std::set<ValueId> inputs, outputs;
  };
  std::map<int, Members> members;
  // A node without operands, such as packed weights, goes into each piece that reads it.
  const auto is_source = [&](int32_t index) {
    return graph.nodes[index].inputs.empty() && !graph.nodes[index].op.hosted();
  };
  const auto export_value = [&](ValueId value) {
    const int32_t producer = graph.values[value].producer;
    if (producer >= 0) members[levels[producer]].outputs.insert(value);
  };
  for (int32_t index = 0; index < std::ssize(graph.nodes); ++index) {
    if (is_source(index)) continue;
    Members& piece = members[levels[index]];
    piece.nodes.insert(index);
    for (const ValueId input : graph.nodes[index].inputs) {
      if (input == no_value || graph.values[input].literal.allocated()) continue;
      const int32_t producer = graph.values[input].producer;
      if (producer >= 0 && is_source(producer)) piece.nodes.insert(producer);
      if (piece.nodes.contains(producer)) continue;
      piece.inputs.insert(input);
      export_value(input);
    }
  }
  for (const ValueId output : graph.outputs) export_value(output);

  std::vector<Piece> pieces;
  for (const auto& [level, piece] : members) {
    const std::vector<ValueId> inputs(piece.inputs.begin(), piece.inputs.end());
    const std::vector<ValueId> outputs(piece.outputs.begin(), piece.outputs.end());
    const std::vector<int32_t> nodes(piece.nodes.begin(), piece.nodes.end());
    pieces.push_back({graph.subgraph(nodes, inputs, outputs), inputs, outputs, level});
  }
  return pieces;
}

}  // namespace forerun
