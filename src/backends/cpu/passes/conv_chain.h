// Joins convolutions whose results are too large for the cache into one line pipeline.
#pragma once

#include <vector>

#include "backends/cpu/lowering.h"
#include "graph/ops/spatial.h"

namespace forerun::cpu {

// (x, then the weights, bias? and residual? of each link) Convolutions one after the other. A chain
// of one link has the operands of a Conv.
struct ConvChain {
  static constexpr std::string_view name = "ConvChain";

  std::vector<op::Conv> links;
  std::vector<Shape> results;  // By link.
  Types infer(const Operands& /*in*/) const { return {{DType::float32, results.back()}}; }
};

// Works on a bound graph.
Graph chain_convolutions(const Graph& graph, Workers workers);

void lower_chain(const ConvChain& chain, Lowering& node);

}  // namespace forerun::cpu
