// Moves a reshape from between a product and its bias, activation or residual to after them, so
// that they can fuse. TensorFlow's tensordot and einsum leave such reshapes.
#pragma once

#include "graph/graph.h"

namespace forerun::passes {

Graph sink_reshapes(Graph graph, Evaluator evaluator);

}  // namespace forerun::passes
