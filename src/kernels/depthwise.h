// Depthwise convolution in float32, channels last. The weights are [taps..., channels].
#pragma once

#include <cstdint>

#include "core/function.h"
#include "core/window.h"
#include "core/workers.h"
#include "kernels/sweep.h"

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

// Any window, as a sweep with one input in each group.
void depthwise(const Sweep& sweep, const DepthwiseOperands& operands, Workers workers = Workers());

// The common windows have a faster kernel, which needs no padded copy and loads each pixel once for
// all the taps of a kernel row.
bool slides_along_lines(const WindowGeometry& window, int64_t channels);

void depthwise(const WindowGeometry& window, int64_t batch, const DepthwiseOperands& operands,
               Workers workers = Workers());

// Output lines [first, end) of one picture, written from `y` on. The input's line i is line
// i % `ring` of `x`.
void depthwise_lines(const WindowGeometry& window, const DepthwiseOperands& operands, int64_t first,
                     int64_t end, int64_t ring = INT32_MAX);

// What one output pixel costs, in the unit of `Workers`.
inline int64_t depthwise_cost(int64_t taps, int64_t channels) { return (taps + 6) * channels / 6; }

}  // namespace forerun::kernels
