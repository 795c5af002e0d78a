// A rough measure of how long a node takes, which needs no back end.
#pragma once

#include "graph/graph.h"

namespace forerun {

// One unit for each element that the node computes, and for each floating-point operation in its
// sums. A result whose shape is not known counts as nothing.
double work_of(const Graph& graph, const Node& node);

}  // namespace forerun
