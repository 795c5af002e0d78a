// Matrix products: C = activation(A B + bias + residual).
#pragma once

#include <cstdint>

#include "core/function.h"
#include "core/threads/workers.h"
#include "forerun/dtype.h"
#include "kernels/cost.h"
#include "kernels/gemm/implicit_gemm.h"
#include "kernels/gemm/panel.h"
#include "kernels/gemm/panel_layout.h"

namespace forerun::kernels {

// Deeper products than this are taken in stretches, so they cannot have a layout `of_whole_runs`.
inline constexpr int64_t longest_sum = 576;

// The ways to fewer multiplies that a product may take, where they pay.
struct Shortcuts {
  bool skips_zeros = false;  // A is likely to be largely zeros, and B is finite.
  bool pairs = false;        // The sums need not be exact, and B has `scales`.
  // Null, or what `balance_columns` wrote for each matrix in turn.
  const float* scales = nullptr;

  // Whether a sample of all the rows decides between the two, which `gemm_rows` cannot take.
  bool depend_on_data() const { return skips_zeros && pairs; }
};

struct GemmOperands {
  const float* a = nullptr;
  const float* b = nullptr;         // Packed.
  const float* bias = nullptr;      // One for each column, or null.
  const float* residual = nullptr;  // Laid out as C, which it may be. Or null.
  float* c = nullptr;
  Function activation;
  Shortcuts shortcuts;
};

void gemm(const GemmIndexing& indexing, const PanelLayout& layout, const GemmOperands& operands,
          Workers workers = Workers());

// One such product for each group. Their matrices B follow one another, and they lie side by side
// in the others: `inputs` apart in A.
void grouped_gemm(const GemmIndexing& indexing, const PanelLayout& layout,
                  const GemmOperands& operands, int64_t groups, int64_t inputs, Workers workers);

// Rows [first_row, end_row) of that product alone, on the calling thread.
void gemm_rows(const GemmIndexing& indexing, const PanelLayout& layout,
               const GemmOperands& operands, int64_t first_row, int64_t end_row);

// Gives a product the columns of one panel: their place in C, their bias and residual, and the
// clamp.
void aim_at(PanelLayout::Panel panel, const GemmOperands& operands, PanelProduct& product);

// The error of a running sum grows with its length, so a long one is taken in stretches, each of
// which starts from zero and is added to C. `width` is the panel's.
void multiply_in_stretches(decltype(PanelKernels::multiply) kernel, const PanelProduct& whole,
                           int64_t rows, int64_t width);

// The product in float64 or an integer type, with B as it is.
struct PlainGemmOperands {
  DType dtype;
  const void* a;
  const void* b;
  int64_t depth_stride;
  int64_t column_stride;
  const void* bias;
  void* c;
};

void plain_gemm(const GemmIndexing& indexing, int64_t columns, const PlainGemmOperands& operands,
                Workers workers = Workers());

}  // namespace forerun::kernels
