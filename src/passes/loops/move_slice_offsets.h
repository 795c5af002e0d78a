// Keeps a slice whose offset comes from data, such as x[i:i+1] in a loop, from needing a new plan
// for each offset.
#pragma once

#include "graph/graph.h"

namespace forerun::passes {

// Such a Slice becomes a DynamicSlice, whose size alone is a parameter. It comes after the passes
// that recognise slices.
Graph move_slice_offsets(Graph graph, Evaluator evaluator);

}  // namespace forerun::passes
