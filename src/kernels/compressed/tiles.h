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

// The rows of A as integer weights want them: in groups that lie within a block, and filled up with
// zeros. Their elements are bytes if the product rounds, and floats if not.
class GroupedRows {
 public:
  struct Group {
    float scale;  // Of its bytes.
    float sum;    // Of its elements, for the zero points to multiply.
  };

  GroupedRows(const CompressedProduct& product, int64_t rows, std::byte* memory = nullptr)
      : group(product.matrix.layout.block % 32 == 0 ? 32 : 16),
        length(product.matrix.layout.blocks() * product.matrix.layout.block),
        rows_(rows),
        row_bytes_(product.rounds ? length : 4 * length),
        memory_(memory) {}

  size_t bytes() const { return rows_ * (row_bytes_ + length / group * sizeof(Group)); }
  template <class T>
  T* elements(int64_t row) const {
    return reinterpret_cast<T*>(memory_ + row * row_bytes_);
  }
  Group* groups(int64_t row) const { return elements<Group>(rows_) + row * (length / group); }

  int64_t group, length;

 private:
  int64_t rows_, row_bytes_;
  std::byte* memory_;
};

// The first of each pair fills in rows [first, end), and gives false if a float is not finite.
bool round_rows(const CompressedProduct& product, const GroupedRows& rows, int64_t first,
                int64_t end);
void multiply_rounded(const CompressedProduct& product, const GroupedRows& rows, PanelRange range);

// For up to `most_direct_rows` rows.
bool scale_rows(const CompressedProduct& product, const GroupedRows& rows, int64_t first,
                int64_t end);
void multiply_scaled(const CompressedProduct& product, const GroupedRows& rows, PanelRange range);

}  // namespace forerun::kernels
