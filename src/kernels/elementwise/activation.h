// Applies a function of one operand to a block of floats: the epilogue of other kernels.
#pragma once

#include <cstdint>

#include "core/function.h"

namespace forerun::kernels {

// In place, on `rows` rows of `columns` floats that start `stride` floats apart.
void activate(const Function& function, float* block, int64_t rows, int64_t columns,
              int64_t stride);

}  // namespace forerun::kernels
