// Rounds constant weights to integers.
#pragma once

#include "graph/builder.h"

namespace forerun::quantizer {

// The operands of a Dequantize, and the shape of the weights that it gives.
struct RoundedWeights {
  Tensor levels, scale, zero_point;
  Shape shape;

  Value dequantized(Builder& builder) const;
  // The same weights in uint8 around 128. On x86 without VNNI, ONNX Runtime's products of unsigned
  // with signed bytes saturate, and those of unsigned bytes do not.
  void make_unsigned(Builder& builder);
};

// In int8, with a scale for each index of one axis. A scale is at least `least_scale`, which may be
// absent, or a vector along that axis.
RoundedWeights round_by_channel(Value weights, int axis, Value least_scale = {});

inline constexpr int64_t block_size = 32;

// A matrix in 4 bits, with a scale and a zero point for each block of rows in each column.
RoundedWeights round_by_block(Value matrix);

}  // namespace forerun::quantizer
