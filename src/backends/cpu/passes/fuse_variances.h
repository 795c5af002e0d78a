// Instance and group norms take the mean of (x - mean)^2 over the pixels. This rewrite sums those
// squares as they are made, and so spares writing them and reading them again.
#pragma once

#include <optional>

#include "graph/graph.h"
#include "graph/ops/reduction.h"

namespace forerun::cpu {

// (x, centers) The op::Reduce of (x - centers)^2. The centers are as many as its results.
struct Variance {
  static constexpr std::string_view name = "Variance";
  op::Reduce reduce;
  Types infer(const Operands& in) const { return reduce.infer(in); }
};

// Takes a bound graph. Gives nothing where it has no such op.
std::optional<Graph> fuse_variances(const Graph& graph, Evaluator evaluator);

}  // namespace forerun::cpu
