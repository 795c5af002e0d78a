// Pooling and resizing treat every channel alike. Where one stands alone between the transposes of
// a channels-first model, this rewrite takes each channel as a picture of its own and spares both.
#pragma once

#include <optional>

#include "graph/graph.h"

namespace forerun::cpu {

// Takes a bound graph. Gives nothing where it has no such op.
std::optional<Graph> keep_planes(const Graph& graph, Evaluator evaluator);

}  // namespace forerun::cpu
