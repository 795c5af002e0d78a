// Makes one function again of an activation that was exported as arithmetic: GELU, swish,
// hard-swish, hard-sigmoid, PReLU and leaky ReLU. It can then join the layer before it.
#pragma once

#include "graph/graph.h"

namespace forerun::passes {

Graph recover_activations(Graph graph, Evaluator evaluator);

}  // namespace forerun::passes
