// Computes the constants that are still nodes, and copies those that lie in the model's file.
#pragma once

#include "graph/graph.h"

namespace forerun::passes {

Graph fold_constants(const Graph& graph, Evaluator evaluator);

}  // namespace forerun::passes
