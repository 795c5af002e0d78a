// Makes one product of those that read the same tensor, such as attention's three projections. A
// launch costs a GPU more than a small product does, and the parts of the result are free views.
#pragma once

#include "graph/builder.h"

namespace forerun::gpu {

Graph merge_products(const Graph& graph, Evaluator evaluator);

}  // namespace forerun::gpu
