// The passes, in the order in which they run.
#pragma once

#include "core/function_ref.h"
#include "graph/graph.h"

namespace forerun::passes {

// The rewrites that are done once, at load. They leave large constants uncomputed.
Graph optimize(Graph graph, Evaluator evaluator);

// The rewrites that need every shape, done on each bound graph.
Graph specialize(Graph graph, Evaluator evaluator);

// Applies `transform` to each subgraph, innermost first, and then to the graph itself.
Graph with_bodies(Graph graph, FunctionRef<Graph(Graph)> transform);

}  // namespace forerun::passes
