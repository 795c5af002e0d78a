// Makes one Softmax again of exp(x - max) / sum, and of its logarithm.
#pragma once

#include "graph/graph.h"

namespace forerun::passes {

Graph recover_softmax(Graph graph, Evaluator evaluator);

}  // namespace forerun::passes
