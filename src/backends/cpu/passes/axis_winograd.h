// Winograd's method along one axis, for the windows that the square form does not take: those of
// sequences, and 1x7, 5x5 or dilated ones.
//
// Four outputs of r taps take r + 3 products in place of 4 r. A longer window is cut into pieces of
// four taps, each of which reads the next tile. So the layer becomes a transform of its input, one
// smaller convolution for each point, and a transform of their results.
#pragma once

#include "graph/graph.h"

namespace forerun::cpu {

Graph use_axis_winograd(Graph graph, Evaluator evaluator);

}  // namespace forerun::cpu
