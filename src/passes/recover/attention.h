// Makes one Attention again of softmax(query key' + mask) value, so that the scores, which grow
// with the square of the sequence's length, are never held whole.
#pragma once

#include "graph/graph.h"

namespace forerun::passes {

// Leaves transposes for the layout pass to cancel.
Graph recover_attention(Graph graph, Evaluator evaluator);

}  // namespace forerun::passes
