// Scores rows by an ensemble of decision trees.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/trees/forest.h"

namespace forerun::kernels {

// Rows go through a tree so many at a time, so a thread's share had best be a multiple of this.
inline constexpr int64_t tree_tile_rows = 64;

// The scratch memory of `score_rows` for up to so many rows.
size_t tree_scratch_bytes(const Forest& forest, int64_t rows);

// x is [rows, features] and y is [rows, targets], in the forest's number type. A row's result does
// not depend on the rows beside it.
void score_rows(const Forest& forest, const void* x, int64_t rows, int64_t features, void* y,
                void* scratch);

}  // namespace forerun::kernels
