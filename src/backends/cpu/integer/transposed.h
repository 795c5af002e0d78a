// Puts transposed convolutions by 8-bit weights into a form that the integer kernels compute.
#pragma once

#include <optional>

#include "graph/graph.h"

namespace forerun::cpu {

// Each becomes a Conv with outputs for every phase of the stride, which are then interleaved. That
// takes known spatial extents, one group and no dilation. Empty if the graph has no ConvTranspose.
std::optional<Graph> without_transposed_convolutions(const Graph& graph);

}  // namespace forerun::cpu
