// Cuts a graph into pieces that run one after the other.
#pragma once

#include <span>
#include <vector>

#include "graph/graph.h"

namespace forerun {

struct Piece {
  Graph graph;
  // Its inputs and outputs, as values of the whole graph.
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  int level = 0;
};

// One piece for each level that has nodes, in rising order. No node may read from a higher level
// than its own.
std::vector<Piece> cut_by_level(const Graph& graph, std::span<const int> levels);

}  // namespace forerun
