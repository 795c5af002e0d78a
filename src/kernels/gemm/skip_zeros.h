// The panel product for rows that are largely zeros, as a ReLU leaves them.
//
// It takes one row at a time through several panels, and only the terms that are not zero. Those
// are summed in the order of the plain kernel, so which of the two runs changes no result.
#pragma once

#include <cstdint>
#include <span>

#include "kernels/cost.h"
#include "kernels/gemm/panel.h"

namespace forerun::kernels {

struct ZeroSkipping {
  // The panels that it takes side by side.
  int64_t most_panels;
  // For whole panels of the widest kind, which lie `panel_stride` apart and hold finite weights.
  void (*multiply)(const PanelProduct&, int64_t rows);
  // The share of A that is not zero, from a sample.
  float (*density)(const PanelProduct&, int64_t rows);
  // An infinity or a NaN among the weights must meet the zeros too.
  bool (*are_finite)(std::span<const float> weights);

  // Whether it is the quicker kernel for so many panels, than one that takes `rival` cycles a term.
  static bool pays(float density, int64_t panels, double rival = cycles::multiply_add);
};

const ZeroSkipping& zero_skipping();

}  // namespace forerun::kernels
