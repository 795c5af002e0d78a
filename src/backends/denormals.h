// Runs count denormal floats as zero, for speed, and so do GPUs. Some models mean them.
#pragma once

#include "graph/graph.h"

namespace forerun {

// Whether a node has a denormal for a constant or a bound, as in log(mask + 1e-45). Denormals that
// training has left among other weights do not count.
bool names_denormal(const Graph& graph, const Node& node);

}  // namespace forerun
