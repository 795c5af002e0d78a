// The search for the likeliest texts in the scores of a network that was trained with CTC.
#pragma once

#include <span>
#include <vector>

#include "graph/op.h"

namespace forerun::import::tensorflow {

// (float64 logits [steps, batch, classes], int64 lengths [batch]) The last class is the blank.
// -> (int64 [paths, batch, steps], each filled up with -1; log probabilities [batch, paths])
struct CtcBeamSearch {
  static constexpr std::string_view name = "CtcBeamSearch";
  static constexpr std::string_view fields = "width paths";
  int64_t width = 1;
  int64_t paths = 1;
  Types infer(const Operands& in) const;
  std::vector<Tensor> run(std::span<const Tensor> in) const;
};

}  // namespace forerun::import::tensorflow
