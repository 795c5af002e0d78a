// How a matrix of weights is stored so that it can be multiplied without being widened first.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/sizes.h"

namespace forerun::kernels {

enum class WeightFormat : uint8_t { float32, float16, bfloat16, int8, int4 };

constexpr int64_t bits_of(WeightFormat format) {
  constexpr int64_t bits[] = {32, 16, 16, 8, 4};
  return bits[static_cast<int>(format)];
}

// The matrix [depth, columns] is cut into panels that are two vectors wide, and a product reads
// each from its first byte to its last.
//
// A panel of floats is one row after the other. A panel of integers is one block of rows after the
// other: a row of scales, a row of zero points if they differ, and then rows of 32-bit words, each
// of which holds 4 or 8 unsigned integers of its column, the first in the lowest bits.
struct CompressedLayout {
  int64_t depth = 0;
  int64_t columns = 0;
  WeightFormat format = WeightFormat::float32;

  int64_t block = 0;  // A multiple of 16. The last block is filled up.
  WeightFormat scale_format = WeightFormat::float32;  // That of the zero points too.
  bool has_zeros = false;
  float zero = 0;  // The zero point of all blocks, where they have none of their own.

  static int64_t width();

  bool has_blocks() const { return bits_of(format) <= 8; }
  int64_t panels() const { return divide_up(columns, width()); }
  int64_t blocks() const { return divide_up(depth, block); }

  // The next three count the bytes of one column.
  int64_t header_bytes() const { return bits_of(scale_format) / 8 * (has_zeros ? 2 : 1); }
  int64_t block_bytes() const { return header_bytes() + block * bits_of(format) / 8; }
  int64_t column_bytes() const {
    return has_blocks() ? blocks() * block_bytes() : depth * bits_of(format) / 8;
  }
  int64_t panel_bytes() const { return column_bytes() * width(); }
  int64_t bytes() const { return checked_multiply(panels(), panel_bytes()); }

  bool operator==(const CompressedLayout&) const = default;
};

// Packed weights. Column n stands for its stored values times `scales[n]`, unless that is null.
struct CompressedMatrix {
  CompressedLayout layout;
  const std::byte* data = nullptr;
  const float* scales = nullptr;

  const std::byte* panel(int64_t index) const { return data + index * layout.panel_bytes(); }
};

}  // namespace forerun::kernels
