// The panel product on integers of 16 bits, with a scale for each row of A and each column of B.
//
// It is as quick as that on bfloat16, and some ten times as accurate where numbers are of one size.
// Winograd's transforms need that. Each row and column is scaled to a length of nearly 2^15, so no
// number and no sum can overflow.
#pragma once

#include <cstdint>

#include "core/sizes.h"
#include "kernels/gemm/panel.h"

namespace forerun::kernels {

struct FixedPointKernels {
  // Of a row or a column. Each word holds two numbers, and the last is their scale.
  static constexpr int64_t words(int64_t depth) { return divide_up(depth, 2) + 1; }

  // Rows that are not finite, or whose squares are not, become noise.
  void (*round_rows)(const float* from, int64_t from_stride, int64_t rows, int64_t depth, float* to,
                     int64_t to_stride);
  // Between a panel of floats that is not folded, and one of words.
  void (*round_panel)(const float* floats, int64_t depth, int64_t width, float* words);
  void (*widen_panel)(const float* words, int64_t depth, int64_t width, float* floats);
  // Of one segment, whose depth leaves the scales out. `scales` are those of the panel.
  void (*multiply)(const PanelProduct&, int64_t rows);
};

// Null wherever `half_kernels` is.
const FixedPointKernels* fixed_point_kernels();

}  // namespace forerun::kernels
