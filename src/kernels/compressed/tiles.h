// The inner loops of products with compressed weights. Each takes some rows through some panels.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/compressed/product.h"

namespace forerun::kernels {

struct PanelRange {
  int64_t first_row, end_row, first_panel, end_panel;
};

// Weights in a format of floats are widened in registers, for up to this many rows.
inline constexpr int64_t most_direct_rows = 4;
void multiply_floats(const CompressedProduct& product, PanelRange range);

// Writes rows [first, first + count) of a panel as floats, `stride` apart, with `vectors` of its
// two vectors. `first` is a multiple of 8, and `to` has room for the next multiple of 8 rows.
void widen_panel(const CompressedMatrix& matrix, int64_t panel, int64_t first, int64_t count,
                 int64_t vectors, float* to, int64_t stride);

// The rows of A as bytes, for integer weights. A group of floats is a scale times bytes. With three
// terms, of which each holds what the last has left, that is within 2^-23 of its largest float.
class ByteRows {
 public:
  struct Group {
    float scale;
    float sum;  // Of its bytes.
  };

  ByteRows(const CompressedLayout& layout, int64_t rows, int terms, std::byte* memory = nullptr)
      : terms(terms),
        group(layout.block % 32 == 0 ? 32 : 16),
        length(layout.blocks() * layout.block),
        lines_(rows * terms),
        memory_(memory) {}

  size_t bytes() const { return lines_ * (length + length / group * sizeof(Group)); }
  // A line is one term of one row.
  int8_t* levels(int64_t line) const { return reinterpret_cast<int8_t*>(memory_) + line * length; }
  Group* groups(int64_t line) const {
    return reinterpret_cast<Group*>(memory_ + lines_ * length) + line * (length / group);
  }

  int terms;
  int64_t group, length;

 private:
  int64_t lines_;
  std::byte* memory_;
};

// Gives false if one of the floats is not finite.
bool round_rows(const CompressedProduct& product, const ByteRows& rows, int64_t first, int64_t end);
void multiply_integers(const CompressedProduct& product, const ByteRows& rows, PanelRange range);

}  // namespace forerun::kernels
