// The matrix product in float64.
#pragma once

#include "kernels/gemm/gemm.h"

namespace forerun::kernels {

// Rows [begin, end) of `plain_gemm`.
void multiply_doubles(const GemmIndexing& indexing, int64_t columns,
                      const PlainGemmOperands& operands, int64_t begin, int64_t end);

}  // namespace forerun::kernels
