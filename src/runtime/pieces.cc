#include "runtime/pieces.h"

#include <map>
#include <set>

namespace forerun {

std::vector<Piece> cut_by_level(const Graph& graph, std::span<const int> levels) {
  struct Members {
    std::vector<int32_t> nodes;
    std::set<ValueId> inputs, outputs;
  };
  std::map<int, Members> members;
  const auto export_value = [&](ValueId value) {
    const int32_t producer = graph.values[value].producer;
    if (producer >= 0) members[levels[producer]].outputs.insert(value);
  };
  for (int32_t index = 0; index < std::ssize(graph.nodes); ++index) {
    Members& piece = members[levels[index]];
    piece.nodes.push_back(index);
    for (const ValueId input : graph.nodes[index].inputs) {
      if (input == no_value || graph.values[input].literal.allocated()) continue;
      const int32_t producer = graph.values[input].producer;
      if (producer >= 0 && levels[producer] == levels[index]) continue;
      piece.inputs.insert(input);
      export_value(input);
    }
  }
  for (const ValueId output : graph.outputs) export_value(output);

  std::vector<Piece> pieces;
  for (const auto& [level, piece] : members) {
    const std::vector<ValueId> inputs(piece.inputs.begin(), piece.inputs.end());
    const std::vector<ValueId> outputs(piece.outputs.begin(), piece.outputs.end());
    pieces.push_back({graph.subgraph(piece.nodes, inputs, outputs), inputs, outputs, level});
  }
  return pieces;
}

}  // namespace forerun
