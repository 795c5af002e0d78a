// The panel product by Winograd's inner product of 1968, for cores whose adders would otherwise
// idle.
//
// Some terms are taken in pairs, as a0 b0 + a1 b1 = (a0 + b1)(a1 + b0) - a0 a1 - b0 b1, where the
// last two are summed once for each row and each column. That saves a third of the multiplies with
// AVX-512, and a quarter with AVX2. It is accurate while a and b are of one size, so each stretch
// of a row is scaled to the size of the weights. The plain tile takes a stretch of a row that is
// largely zeros, is ruled by outliers or is not finite, a stretch of a panel with a column of
// another size, and weights that look designed or are whole numbers.
#pragma once

#include <cstdint>

#include "core/function_ref.h"
#include "kernels/gemm/panel.h"
#include "kernels/gemm/panel_layout.h"

namespace forerun::kernels {

// What takes the place of `cycles::multiply_add`. It is infinite where the processor cannot gain.
double paired_cycles(int64_t rows, int64_t depth, int64_t columns);
bool pairing_pays(int64_t rows, int64_t depth, int64_t columns);

// The size of the median column of a panel, or 0 where its weights are not to be paired.
float size_for_pairing(const float* panel, int64_t depth, int64_t width);

// A batch norm leaves columns of very different sizes. This brings each of a packed matrix to
// `balanced_size` by a power of two, which rounds nothing, and writes the factors that undo it.
// That size is so small that no sum overflows which did not before.
void balance_columns(const PanelLayout& layout, float* packed, float* scales, Workers workers);
inline constexpr float balanced_size = 0x1p-14F;

// A matrix B, by panel.
struct PanelSource {
  float size;
  FunctionRef<PanelLayout::Panel(int64_t index)> panel;
  // Some rows of a panel: where they lie, or widened into `room`, which is two vectors wide. The
  // first is a multiple of 8, and there is room up to the next multiple after the last.
  FunctionRef<const float*(int64_t index, int64_t first, int64_t count, float* room)> read;
  // Where that will start to read, so that it can be fetched ahead.
  FunctionRef<const void*(int64_t index, int64_t first)> locate;
};

// Takes the rows of `product`, which is aimed at the first column, through panels [first, end), and
// tells of each when it is complete. A result does not depend on the other rows or on that range.
void multiply_paired(const PanelProduct& product, int64_t rows, const PanelSource& source,
                     int64_t first, int64_t end, FunctionRef<void(int64_t index)> complete);

}  // namespace forerun::kernels
