// Puts weights into a `CompressedLayout`, without changing a bit of any.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/threads/workers.h"
#include "forerun/dtype.h"
#include "kernels/compressed/layout.h"

namespace forerun::kernels {

// Element (k, n) of a matrix is number `first + k * depth + n * column` of its storage.
struct MatrixStrides {
  int64_t first = 0;
  int64_t depth = 0;
  int64_t column = 0;

  int64_t operator()(int64_t k, int64_t n) const { return first + k * depth + n * column; }
};

// The narrowest format that holds each of these floats exactly. They need not be aligned.
WeightFormat narrowest_format(DType dtype, const void* values, int64_t count);

struct FloatSource {
  DType dtype;
  const void* data;
  MatrixStrides strides;
};

struct BlockSource {
  const uint8_t* data;  // The first integer of a byte is in its lowest bits.
  int bits;             // 2, 4 or 8.
  uint8_t flip;         // The sign bit of a signed integer, which packing inverts. Else 0.
  MatrixStrides strides;
  // By block and column. The zero points are those of the unsigned integers, or null.
  const float* scales;
  const float* zeros;
  MatrixStrides block_strides;
};

void pack(const CompressedLayout& layout, const FloatSource& source, std::byte* to,
          Workers workers);
void pack(const CompressedLayout& layout, const BlockSource& source, std::byte* to,
          Workers workers);

}  // namespace forerun::kernels
