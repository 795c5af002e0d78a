// Finds plain indexing in the costly forms that exporters give it.
#pragma once

#include "graph/graph.h"

namespace forerun::passes {

// A product of one-hot rows with constant weights becomes a Gather of the weights' rows.
Graph recover_lookups(Graph graph, Evaluator evaluator);

// A ScatterNd whose constant indices list a block, as PyTorch exports x[a:b] = y, becomes a copy.
Graph recover_block_updates(Graph graph, Evaluator evaluator);

}  // namespace forerun::passes
