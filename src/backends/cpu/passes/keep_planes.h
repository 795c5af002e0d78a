// Pooling and resizing treat every channel alike. Where one stands alone between the transposes of
// a channels-first model, this rewrite takes each channel as a picture of its own and spares both.
// An enlargement that ends a model, as in segmentation, is transposed while it is still small.
#pragma once

#include <optional>

#include "graph/graph.h"
#include "graph/ops/spatial.h"

namespace forerun::cpu {

// An op::Resize of pictures that interpolates, and gives its result channels-first.
struct ResizeToPlanes {
  static constexpr std::string_view name = "ResizeToPlanes";
  static constexpr size_t first_parameter = op::Resize::first_parameter;
  op::Resize resize;
  Types infer(const Operands& in) const;
};

// Takes a bound graph. Gives nothing where it has no such op.
std::optional<Graph> keep_planes(const Graph& graph, Evaluator evaluator);

}  // namespace forerun::cpu
