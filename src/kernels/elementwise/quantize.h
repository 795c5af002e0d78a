// Converts between floats and the integers that stand for them.
#pragma once

#include <cstdint>

#include "forerun/dtype.h"

namespace forerun::kernels {

// The scale and the zero point of a run of elements: one for all, or one for each.
struct QuantizationRun {
  const float* scale = nullptr;
  const void* zero_point = nullptr;  // Of the integers' type.
  bool scale_varies = false;
  bool zero_point_varies = false;

  bool varies() const { return scale_varies || zero_point_varies; }
};

// q = saturate(round(x / scale) + zero_point). Ties go to even, or away from zero. A NaN gives the
// lowest integer.
void quantize(const float* x, const QuantizationRun& run, bool ties_away, DType dtype, void* q,
              int64_t count);

// x = (q - zero_point) * scale
void dequantize(DType dtype, const void* q, const QuantizationRun& run, float* x, int64_t count);

}  // namespace forerun::kernels
