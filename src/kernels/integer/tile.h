// The inner loops of the integer convolution: some pixels times one panel of a `PackedFilter`.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/function.h"
#include "kernels/integer/levels.h"

namespace forerun::kernels {

// A second tensor that is added to a product. With r the residual's level, the result is
//   product * gain + r * residual_gain + offset
// steps from its zero. The product, in steps of its own, is first held within [lowest, highest]
// and, if so asked, rounded.
struct ResidualSum {
  float lowest, highest;
  bool rounds;
  float gain, residual_gain, offset;
  std::optional<FixedSum> fixed;  // Of the rounded product and r, in place of that formula.
};

// x86 without VNNI multiplies bytes in pairs, whose sum saturates at 16 bits. That cannot happen
// while two weights sum to at most 128 in magnitude. Of the rare pairs that do not, the second
// weight is taken out of its panel and multiplied afterwards.
struct ExcessWeights {
  const int32_t* records;  // Each is the number of a quad, and then a vector of weights.
  const int32_t* starts;   // Where those of each vector of the panel start, and where the last end.
};

// Nor can it happen while two levels sum to at most 256, as nearly all do after a ReLU, or lie
// within 128 of twice their zero, as nearly all others do. The weights then stay whole, and what
// the rare other quads lose is made up afterwards.
struct LargeQuad {
  int32_t row, quad;
  std::array<int8_t, 4> steps;  // What a centred row lacks there.
};

enum class Products : uint8_t {
  any,             // Right for all bytes.
  pairs,           // With `ExcessWeights`, or with a list from `find_large_quads`.
  centered_pairs,  // With the rows, their sums and the list from `center_rows`.
};

// What holds for a panel in every run. Pointers to values by column are to the panel's first.
struct PanelJob {
  const std::byte* weights;
  int64_t quad_count;
  int64_t skipped_first, skipped_last;  // So many quads at each end are left out, but not all.
  ExcessWeights excess;
  int64_t columns;

  // The sums start at start[column] + row_sums[row] * shifts[column]. The last two may be null.
  const int32_t* start;
  const int32_t* shifts;

  // Where x's levels come at run time, each sum loses (zeros[row] - zero_offset) *
  // column_sums[column], and is scaled by scales[row]. With a step of 0 all rows share the first.
  const int32_t* column_sums;
  int32_t zero_offset;
  int64_t row_step;

  // An int32 result is the sum, and any other is sum * scales[column] + biases[column]. For bytes
  // that counts steps from their zero.
  const float* scales;
  const float* biases;
  DType dtype;
  int64_t y_stride;  // In elements, and the residual's too.
  bool adds_floats;  // Whether the residual is real numbers.
  // Floats get only a clamp here, and any other from the caller.
  Function activation;
  // Null, or bytes are floats first, and then are rounded late.
  const float* late;
  int64_t late_stride;
  ResultQuantParams levels;
  bool may_overflow;  // Whether a level can pass the range of int32.
  const ResidualSum* sum;
  uint8_t residual_flip;

  bool leaves_activation() const {
    return dtype == DType::float32 && activation.kind != Function::clamp;
  }
};

// The rows that meet a panel. Pointers to values by row are to the first's.
struct PanelRows {
  // Row r multiplies the four levels at x + pixels[r] + quads[q] by quad q of the weights.
  const uint8_t* x;
  const int64_t* pixels;
  const int32_t* quads;
  int64_t count;
  void* y;
  const void* residual;
  const int32_t* row_sums;
  const uint8_t* zeros;
  const float* scales;
  // Null, or a list in the order of the rows, which ends in one past them all. Row 0 here is its
  // `first_listed`.
  const LargeQuad* large;
  int64_t first_listed;
};

using PanelKernel = void (*)(const PanelJob&, const PanelRows&);
PanelKernel panel_kernel(int vectors, Products products);

// Makes results of `count` rows from `first` on, whose whole sums lie in aligned memory.
using PanelFinisher = void (*)(const PanelJob&, const PanelRows&, int64_t first, int64_t count,
                               const int32_t* sums);
PanelFinisher panel_finisher(int vectors, const PanelJob& job);

// Writes the sum of each column of a panel, spare ones included.
void sum_panel(const std::byte* weights, int vectors, int64_t quads, int32_t* sums);

// Appends the records of `ExcessWeights` for vector v of a panel.
void find_excess(const std::byte* weights, int vectors, int v, int64_t quads,
                 std::vector<int32_t>& records);

}  // namespace forerun::kernels
