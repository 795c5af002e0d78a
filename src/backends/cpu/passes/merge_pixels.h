// A convolution with few outputs would leave most lanes of a vector idle. This rewrite computes a
// run of neighbouring pixels as the channels of one, with a window that is wide enough for them
// all. A picture that is no wider than the window becomes a sequence, of one pixel for each row.
#pragma once

#include "graph/graph.h"

namespace forerun::cpu {

Graph merge_pixels(Graph graph, Evaluator evaluator);

}  // namespace forerun::cpu
