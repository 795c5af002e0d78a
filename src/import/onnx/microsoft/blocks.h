// Weights in blocks of 2, 4 or 8 bits, as com.microsoft's operators store them.
#pragma once

#include "graph/builder.h"

namespace forerun::import::onnx {

// Each row of `bytes` is filled up to whole blocks, and so is each row of packed zero points to a
// whole byte. Without zero points, the middle of the range stands for zero.
struct PackedBlocks {
  Value bytes, scales, zero_points;
  int64_t bits, block;
  bool dynamic_range = false;

  // float32 of this shape, with the blocks along its last axis.
  Value dequantized(const Shape& shape) const;
};

}  // namespace forerun::import::onnx
