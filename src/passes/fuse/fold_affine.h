// Folds constant per-channel arithmetic, batch normalisation above all, into the weights and the
// bias of the convolution or the matrix product before it.
#pragma once

#include "graph/graph.h"

namespace forerun::passes {

Graph fold_affine(Graph graph, Evaluator evaluator);

}  // namespace forerun::passes
