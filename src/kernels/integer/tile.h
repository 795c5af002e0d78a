// The inner loops of the integer convolution: some pixels times one panel of a `PackedFilter`.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/integer/levels.h"

namespace forerun::kernels {

// A second tensor that is added to a product. With r the residual's level, the result's is
//   product * gain + r * residual_gain + offset,
// where the product is first held within [lowest, highest] and, if so asked, rounded.
struct ResidualSum {
  float lowest, highest;
  bool rounds;
  float gain, residual_gain, offset;
};

// Pointers to values by column are to the panel's first, and those by row to the first pixel's.
struct PanelJob {
  // Row r multiplies the four levels at x + pixels[r] + quads[q] by quad q of the weights.
  const uint8_t* x;
  const int64_t* pixels;
  const int32_t* quads;
  int64_t quad_count;
  const std::byte* weights;
  int64_t rows, columns;

  // The sums start at start[column] + row_sums[row] * shifts[column]. The last two may be null.
  const int32_t* start;
  const int32_t* row_sums;
  const int32_t* shifts;

  // Where x's levels come at run time, each sum loses zeros[row] * column_sums[column], and is
  // scaled by row_scales[row]. With a step of 0 all rows share the first.
  const uint8_t* row_zeros;
  const float* row_scales;
  const int32_t* column_sums;
  int64_t row_step;

  // An int32 result is the sum, and any other is sum * scales[column] + biases[column].
  const float* scales;
  const float* biases;
  DType dtype;
  void* y;
  int64_t y_stride;  // In elements, and the residual's too.
  ResultLevels levels;
  bool may_overflow;  // Whether that can pass the range of int32.
  const ResidualSum* sum;
  const uint8_t* residual;
  uint8_t residual_flip;
};

using PanelKernel = void (*)(const PanelJob&);
PanelKernel panel_kernel(int vectors);

// Writes the sum of each column of a panel, spare ones included.
void sum_panel(const std::byte* weights, int vectors, int64_t quads, int32_t* sums);

}  // namespace forerun::kernels
