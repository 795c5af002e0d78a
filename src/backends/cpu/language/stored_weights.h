// Finds how a constant matrix lies in its file, behind the arithmetic that makes floats of it.
#pragma once

#include <optional>

#include "graph/builder.h"
#include "kernels/compressed/pack.h"

namespace forerun::cpu {

// `count` matrices [depth, columns].
struct StoredWeights {
  // `weights` is a float32 constant [count?, depth, columns], or with its last two axes swapped.
  static std::optional<StoredWeights> of(Value weights, bool transposed);

  void pack(std::byte* to, Workers workers) const;

  int64_t count = 1;
  kernels::CompressedLayout layout;
  // Whether an op::Dequantize makes the floats, and its attribute.
  bool is_dequantized = false;
  bool dynamic_range = false;
  Tensor column_scales;  // What passes have folded into the weights, if anything.

  // The elements are floats of `dtype` or integers of `bits`, whatever type the tensor has.
  Tensor elements;
  DType dtype = DType::float32;
  int bits = 0;
  uint8_t flip = 0;
  kernels::MatrixStrides strides;
  int64_t matrix_stride = 0;
  Tensor scales, zeros;  // float32, in the order of the elements.
  kernels::MatrixStrides block_strides;
};

}  // namespace forerun::cpu
