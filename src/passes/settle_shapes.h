// Does at load what it can of the arithmetic on free extents, which each binding would repeat.
// Exporters write it out anew for each layer, so it is most of a transformer's nodes.
#pragma once

#include "graph/graph.h"

namespace forerun::passes {

// Equal arithmetic is kept once, and a Reshape that only copies its operand's free extents says so.
Graph settle_shapes(Graph graph, Evaluator evaluator);

}  // namespace forerun::passes
