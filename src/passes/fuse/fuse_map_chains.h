// Fuses element-wise ops on float32 into chains, each of which is one pass over memory.
#pragma once

#include "graph/graph.h"

namespace forerun::passes {

// A Map joins the chain of its readers if nothing else reads it and it has as many elements as the
// chain's result, so that no work is repeated.
Graph fuse_map_chains(Graph graph, Evaluator evaluator);

}  // namespace forerun::passes
