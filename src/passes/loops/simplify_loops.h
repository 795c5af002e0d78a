// Takes out of each loop what need not be in it: variables that nothing reads, work that is the
// same in every iteration, and the products of a sequence with its weights. A loop that is only
// recurrent cells and work on each step apart gives way to op::Recurrent and ops on whole
// sequences.
#pragma once

#include "graph/graph.h"

namespace forerun::passes {

Graph simplify_loops(Graph graph, Evaluator evaluator);

}  // namespace forerun::passes
