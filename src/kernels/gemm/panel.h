// The innermost float32 matrix product, which every other one is made of: some rows of A times one
// panel of B, which is a few vectors wide.
#pragma once

#include <cstdint>
#include <limits>
#include <span>

#include "kernels/gemm/implicit_gemm.h"

namespace forerun::kernels {

// C = clamp(A B + bias + residual). The residual may be C itself.
struct PanelProduct {
  const float* a = nullptr;
  const int64_t* a_rows = nullptr;  // Where each row starts, in A and in C.
  const int64_t* c_rows = nullptr;
  std::span<const Segment> segments;
  int64_t depth = 0;

  const float* b = nullptr;  // Laid out as `PanelLayout` says.
  int64_t columns = 0;
  int64_t fold = 1;
  static constexpr int64_t lengthwise = 0;  // The fold of a panel of one column with no padding.

  const float* bias = nullptr;
  const float* residual = nullptr;
  float* c = nullptr;
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();

  // Memory that is fetched into the L2 cache meanwhile, bit by bit: the panel that comes next.
  const float* upcoming = nullptr;
  int64_t upcoming_count = 0;

  int64_t panel_stride = 0;  // For a kernel that takes several side by side.
  // Null, or a factor for each column of A B. Those of a folded or lengthwise panel are 1.
  const float* scales = nullptr;

  // Narrows it to `count` columns from `first` on, in all but B.
  void take_columns(int64_t first, int64_t count) {
    columns = count;
    c += first;
    if (bias != nullptr) bias += first;
    if (residual != nullptr) residual += first;
    if (scales != nullptr) scales += first;
  }

  // Makes this one of several products that add up to the whole.
  void take_stretch(bool is_first, bool is_last) {
    if (!is_first) {
      bias = nullptr;
      residual = c;
    }
    if (is_last) return;
    high = std::numeric_limits<float>::infinity();
    low = -high;
  }
};

// So many rows go through each panel in turn. They and their results stay in the L2 cache, and the
// panel is read often enough to hide the fetching of the next.
inline constexpr int64_t block_rows = 192;

struct PanelKernels {
  int64_t lanes;
  int64_t most_columns;
  bool folds;
  // Each element is summed in the order of the depth, however the rows are grouped into calls.
  void (*multiply)(const PanelProduct&, int64_t rows);
  // For a product that has only one row. It keeps several partial sums, to hide their latency.
  void (*multiply_row)(const PanelProduct&, int64_t rows);
};

const PanelKernels& panel_kernels();

// The same on bfloat16. Each "float" of A and B is a pair of them, of neighbouring depths.
struct HalfKernels : PanelKernels {
  // Rounds `depth` floats of each of `rows` rows, which start at `a_rows`, to bfloat16.
  void (*narrow_rows)(const float* a, const int64_t* a_rows, int64_t rows, int64_t depth,
                      uint16_t* to, int64_t to_stride);
  // Rounds each two rows of `length` floats into one of words. An odd row pairs with zeros. It may
  // work in place.
  void (*pair_rows)(const float* from, int64_t stride, int64_t rows, int64_t length, float* to);
};

// Null where the processor has no instruction for it.
const HalfKernels* half_kernels();

}  // namespace forerun::kernels
