// The layout pass, after which an NCHW network runs channels-last with at most one transpose at
// each end.
#pragma once

#include "graph/graph.h"

namespace forerun::passes {

// Moves transposes downstream until they meet and cancel, or until going on would cost more.
Graph sink_transposes(Graph graph, Evaluator evaluator);

// Makes the transposes that remain as cheap as they can be: a flag of a MatMul, a reshape, part of
// an earlier transpose, or a
// transpose of integers before they are widened.
Graph absorb_transposes(Graph graph, Evaluator evaluator);

}  // namespace forerun::passes
