// A convolution with few outputs would leave most lanes of a vector idle. This rewrite computes a
// run of neighbouring pixels as the channels of one, with a window that is wide enough for them
// all. A picture that is no wider than the window becomes a sequence, of one pixel for each row.
#pragma once

#include "backends/cpu/lowering.h"
#include "graph/ops/spatial.h"

namespace forerun::cpu {

Graph merge_pixels(Graph graph, Evaluator evaluator);

// (y, x, weights, bias?) The result y of such a layer, without the NaNs that the wider window let
// in.
struct RedoNans {
  static constexpr std::string_view name = "RedoNans";
  static constexpr std::string_view fields = "original";
  op::Conv original;
  Types infer(const Operands& in) const { return {in[0]}; }
};

void lower_redo(const RedoNans& op, Lowering& node);

}  // namespace forerun::cpu
