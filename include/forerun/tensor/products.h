// Matrix products of tensors. Types and layouts follow the rules of arithmetic.h.
#pragma once

#include "forerun/export.h"
#include "forerun/tensor.h"

namespace forerun {

// As in NumPy: over the last two axes, while the others broadcast. A vector counts as a row on the
// left and as a column on the right.
FORERUN_API Tensor matmul(const Tensor& a, const Tensor& b);

// Takes each operand as a matrix whose columns are its innermost stored axis: (b c h) x w in NCHW,
// and (b h w) x c in NHWC. The result has the shape of `a`, with the product's N columns on that
// axis. If `a` is transposed it is M x N instead: (1, 1, M, N) in NCHW, and (1, N, M, 1) in NHWC.
FORERUN_API Tensor dot(const Tensor& a, const Tensor& b, bool transpose_a = false,
                       bool transpose_b = false);

}  // namespace forerun
