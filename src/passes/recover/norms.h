// Makes one LayerNorm again of layer or RMS normalisation that was exported as means and
// arithmetic, and gives it the scale and the bias that follow.
#pragma once

#include "graph/graph.h"

namespace forerun::passes {

Graph recover_norms(Graph graph, Evaluator evaluator);

}  // namespace forerun::passes
