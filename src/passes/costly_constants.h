// Keeps a load quick, whatever a model computes from its constants.
#pragma once

#include "graph/graph.h"

namespace forerun::passes {

// Leaves those constants to be computed in each run that would take more than half of what is left
// in the evaluator's budget.
Graph postpone_costly_constants(Graph graph, Evaluator evaluator);

}  // namespace forerun::passes
