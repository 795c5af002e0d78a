// Recovers op::Recurrent from a cell that is written out once for each step of a sequence.
#pragma once

#include "graph/graph.h"

namespace forerun::passes {

Graph roll_cells(Graph graph, Evaluator evaluator);

}  // namespace forerun::passes
