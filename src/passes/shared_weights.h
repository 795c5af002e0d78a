// Lets the signatures of one model hold each weight once.
#pragma once

#include <vector>

#include "core/function_ref.h"
#include "graph/graph.h"

namespace forerun::passes {

// Gives what `prepare` makes of each graph. It sees them side by side in one graph, in which equal
// constants are one value, so whatever it derives from a weight serves them all.
std::vector<Graph> with_shared_weights(std::vector<Graph> graphs, Evaluator evaluator,
                                       FunctionRef<Graph(Graph)> prepare);

}  // namespace forerun::passes
