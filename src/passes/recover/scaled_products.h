// Dynamic quantisation writes a layer as a product of integers, a cast and a scale. This makes it a
// float product of dequantised operands, into which its bias and its activation can then fold.
#pragma once

#include "graph/graph.h"

namespace forerun::passes {

Graph recover_scaled_products(Graph graph, Evaluator evaluator);

}  // namespace forerun::passes
