// Drops ops that change nothing, and merges neighbours of one kind.
#pragma once

#include "graph/rewrite.h"

namespace forerun::passes {

Graph simplify(Graph graph, Evaluator evaluator);

// The pass's rule, which binding applies as it goes.
Values simplify_node(const Site& site);

}  // namespace forerun::passes
