// How a matrix of weights is stored so that it can be multiplied without being widened first.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include "core/sizes.h"

namespace forerun::kernels {

enum class WeightFormat : uint8_t { float32, float16, bfloat16, int8, int4 };

constexpr int64_t bits_of(WeightFormat format) {
  constexpr int64_t bits[] = {32, 16, 16, 8, 4};
  return bits[static_cast<int>(format)];
}

// The matrix [depth, columns] is cut into panels that are two vectors wide, and each panel into
// lines. A line is one row of floats, or one 32-bit word for each column, which holds 4 or 8 of its
// unsigned integers with the first in the lowest bits. Integers also have a header for each block
// of rows: a row of scales, and a row of zero points if they differ.
//
// A core reads memory a third faster from several places at once than from one. So the lines are
// dealt out in turn to a few planes, in each of which the panels follow one another. The headers
// are a last plane.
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

  static constexpr int64_t planes_of_floats = 4, planes_of_integers = 2;
  int64_t planes() const { return has_blocks() ? planes_of_integers : planes_of_floats; }
  int64_t line_bytes() const { return (has_blocks() ? 4 : bits_of(format) / 8) * width(); }
  int64_t header_bytes() const { return bits_of(scale_format) / 8 * (has_zeros ? 2 : 1) * width(); }
  // What one panel takes of each plane.
  int64_t share_bytes() const {
    return divide_up(has_blocks() ? blocks() * block * bits_of(format) / 32 : depth, planes()) *
           line_bytes();
  }
  int64_t plane_bytes() const { return panels() * share_bytes(); }
  int64_t panel_bytes() const {
    return planes() * share_bytes() + (has_blocks() ? blocks() * header_bytes() : 0);
  }
  int64_t bytes() const { return checked_multiply(panels(), panel_bytes()); }

  bool operator==(const CompressedLayout&) const = default;
};

// Packed weights. Column n stands for its stored values times `scales[n]`, unless that is null.
struct CompressedMatrix {
  CompressedLayout layout;
  const std::byte* data = nullptr;
  const float* scales = nullptr;
};

// Finds the parts of a packed matrix, as offsets in bytes.
struct CompressedOffsets {
  explicit CompressedOffsets(const CompressedLayout& layout)
      : planes(layout.planes()),
        line_bytes(layout.line_bytes()),
        share_bytes(layout.share_bytes()),
        plane_bytes(layout.plane_bytes()),
        header_bytes(layout.header_bytes()),
        blocks(layout.has_blocks() ? layout.blocks() : 0) {}

  int64_t line(int64_t panel, int64_t index) const {
    const int64_t turn = index >> std::countr_zero(static_cast<uint64_t>(planes));
    return (index - turn * planes) * plane_bytes + panel * share_bytes + turn * line_bytes;
  }
  int64_t header(int64_t panel, int64_t block) const {
    return planes * plane_bytes + (panel * blocks + block) * header_bytes;
  }

  int64_t planes, line_bytes, share_bytes, plane_bytes, header_bytes, blocks;
};

}  // namespace forerun::kernels
