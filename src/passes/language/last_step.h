// Narrows a decoder to the scores of its last step, which are all that generating text reads.
#pragma once

#include "graph/graph.h"

namespace forerun::passes {

// The graph with one output [batch, steps, scores] cut to its last step. The layers that lead to
// that output alone, and that work on each step by itself, then compute no other.
Graph keep_last_step(const Graph& graph, size_t output, Evaluator evaluator);

}  // namespace forerun::passes
