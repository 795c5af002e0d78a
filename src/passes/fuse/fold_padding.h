// Moves zero padding into the convolution or the pooling that reads it.
#pragma once

#include "graph/graph.h"

namespace forerun::passes {

Graph fold_padding(Graph graph, Evaluator evaluator);

}  // namespace forerun::passes
