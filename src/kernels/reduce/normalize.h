// Softmax and layer normalisation of dense arrays of floats. `y` may be `x`.
#pragma once

#include "core/threads/workers.h"
#include "forerun/dtype.h"
#include "kernels/reduce/lines.h"

namespace forerun::kernels {

// exp(x) / sum(exp(x)) along each line, or its logarithm.
void softmax(DType dtype, const void* x, void* y, Lines lines, bool logarithm,
             Workers workers = Workers());

// (x - mean) / sqrt(variance + epsilon) * scale + bias along each row.
struct LayerNorm {
  int64_t rows = 0;
  int64_t length = 0;
  float epsilon = 0;
  bool center = true;  // Without it the mean counts as 0.
};
// `scale` and `bias` are as long as a row, or null.
void layer_norm(DType dtype, const LayerNorm& norm, const void* x, const void* scale,
                const void* bias, void* y, Workers workers = Workers());

}  // namespace forerun::kernels
