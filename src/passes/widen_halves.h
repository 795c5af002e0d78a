// Computes a float16 graph in float32, which is all that the kernels take. Inputs and outputs keep
// their types, and a Cast to float16 still rounds.
#pragma once

#include "graph/graph.h"

namespace forerun::passes {

Graph widen_halves(Graph graph, Evaluator evaluator);

}  // namespace forerun::passes
