// Graphs over most ops, drawn from a string of bytes that a seed or a fuzzer supplies.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "graph/graph.h"

namespace forerun::testing {

struct RandomGraph {
  Graph graph;  // Some of its inputs' extents may be free.
  std::vector<Tensor> inputs;
};

enum class Variety {
  smooth,  // Float ops whose results move little when their operands do. Every such graph runs.
  wild,    // Also other types, steps, loops, indices from data, NaN and infinities. A run may be
           // refused.
};

// Every string gives a graph, and a longer string a longer one. Tensors are small and may be empty.
RandomGraph draw_graph(std::span<const uint8_t> choices, Variety variety);

}  // namespace forerun::testing
