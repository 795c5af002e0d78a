// Fuses a residual sum and an activation into the convolution or the matrix product before them.
#pragma once

#include "graph/graph.h"

namespace forerun::passes {

Graph fuse_epilogues(Graph graph, Evaluator evaluator);

}  // namespace forerun::passes
