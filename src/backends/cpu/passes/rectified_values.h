// Finds the tensors that a ReLU has left largely zeros, whose products can skip those.
#pragma once

#include <vector>

#include "graph/graph.h"

namespace forerun::cpu {

// By value.
std::vector<bool> find_rectified_values(const Graph& graph);

}  // namespace forerun::cpu
