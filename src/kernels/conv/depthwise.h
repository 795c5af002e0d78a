// Depthwise convolution in float32, channels last. The weights are [taps..., channels].
#pragma once

#include <cstdint>

#include "core/function.h"
#include "core/threads/workers.h"
#include "core/window.h"
#include "kernels/conv/picture_lines.h"
#include "kernels/cost.h"
#include "kernels/gemm/implicit_gemm.h"

namespace forerun::kernels {

struct DepthwiseOperands {
  const float* x = nullptr;
  const float* weights = nullptr;
  const float* bias = nullptr;      // Or null.
  const float* residual = nullptr;  // Laid out as y, but not y itself. Or null.
  float* y = nullptr;
  int64_t channels = 0;
  Function activation;
};

// Any window, as an implicit GEMM with one input in each group.
void depthwise(const GemmIndexing& indexing, const DepthwiseOperands& operands,
               Workers workers = Workers());

// The common square windows have a faster kernel, which needs no padded copy.
bool slides_along_lines(const WindowGeometry& window, int64_t channels);

// Output lines [first, end) of one picture. `x` and `y` stand for those of the operands.
void depthwise_lines(const WindowGeometry& window, const DepthwiseOperands& operands,
                     PictureLines x, PictureLines y, int64_t first, int64_t end);

}  // namespace forerun::kernels
