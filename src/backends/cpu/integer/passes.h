// The rewrites that put a quantised graph onto the integer kernels.
#pragma once

#include <optional>

#include "backends/cpu/weights.h"
#include "graph/graph.h"

namespace forerun::cpu {

// At load: turns float ops between Dequantize and Quantize into those of ops.h, and packs their
// weights. Whatever does not match stays as it is, and is computed in float.
Graph use_integers(const Graph& graph, WeightMemory& memory);

// On a bound graph: fuses sums into the products before them, makes a tensor unsigned where only
// integer ops see it, which spares the products a copy, lengthens short rows and chains
// convolutions. Empty if the graph has no integer product or pair.
std::optional<Graph> tune_integers(const Graph& graph, Workers workers);

}  // namespace forerun::cpu
