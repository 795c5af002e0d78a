// The panel product by Winograd's inner product of 1968, for cores whose adders would otherwise
// idle.
//
// Half of the terms are taken in pairs, as a0 b0 + a1 b1 = (a0 + b1)(a1 + b0) - a0 a1 - b0 b1,
// where the last two are summed once for each row and each column. That saves a quarter of the
// multiplies. It is accurate while a and b are of one size, so each stretch of a row is scaled to
// the size of the weights. The plain tile takes a stretch of a row that is largely zeros, is ruled
// by outliers or is not finite, a stretch of a panel with a column of another size, and weights
// that look designed or are whole numbers.
#pragma once

#include <cstdint>

#include "core/function_ref.h"
#include "kernels/gemm/panel.h"

namespace forerun::kernels {

// A matrix B as panels of the widest kind, of which only the last may be narrower.
struct PanelSource {
  int64_t columns;
  // Some rows of a panel: where they lie, or widened into `room`. The first is a multiple of 8, and
  // there is room up to the next multiple after the last.
  FunctionRef<const float*(int64_t panel, int64_t first, int64_t count, float* room)> read;
  // Where that will start to read, so that it can be fetched ahead.
  FunctionRef<const void*(int64_t panel, int64_t first)> locate;
};

// Whether this processor has the method, and is quicker by it. `depth` is that of a segment.
bool pairing_pays(int64_t rows, int64_t depth, int64_t columns);

// Takes the rows of `product`, which is aimed at the first column, through panels [first, end), and
// tells of each when it is complete. A result does not depend on the other rows or on that range.
void multiply_paired(const PanelProduct& product, int64_t rows, const PanelSource& source,
                     int64_t first, int64_t end, FunctionRef<void(int64_t panel)> complete);

}  // namespace forerun::kernels
