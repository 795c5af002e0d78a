// Finds the few levels of x that keep bytes from being multiplied in pairs, as x86 without VNNI
// does.
#pragma once

#include <cstdint>
#include <span>

#include "kernels/integer/tile.h"

namespace forerun::kernels {

// Both list the `LargeQuad`s of some rows. They give false if those do not fit.

// For `Products::pairs`. Rows are runs of `run_quads` adjacent quads, each at least a vector long.
bool find_large_quads(const PanelRows& rows, int64_t quads, int64_t run_quads,
                      std::span<LargeQuad> list);

// For `Products::centered_pairs`. Rows are one such run. They are copied end to end as signed steps
// from `zero`, less what the list holds. `row_sums` gets what each sum must start at.
bool center_rows(const PanelRows& rows, int64_t quads, uint8_t zero, uint8_t* steps,
                 int32_t* row_sums, std::span<LargeQuad> list);

}  // namespace forerun::kernels
