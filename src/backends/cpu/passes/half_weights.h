// Keeps the weights of dense layers in float16 where the file stores them so and that is faster.
#pragma once

#include "backends/cpu/weights.h"
#include "graph/graph.h"

namespace forerun::cpu {

Graph keep_half_weights(Graph graph, WeightMemory& memory);

}  // namespace forerun::cpu
