// Makes one op of attention over keys and values that are appended to those of an earlier run.
#pragma once

#include "graph/graph.h"

namespace forerun::passes {

Graph recover_caches(Graph graph, Evaluator evaluator);

}  // namespace forerun::passes
