// The weights of a recurrent layer as bytes. At each step they multiply a few rows of floats, each
// of which is first rounded to 8 bits.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "kernels/gemm/panel_layout.h"
#include "kernels/integer/filter.h"
#include "kernels/integer/tile.h"

namespace forerun::kernels {

class ByteMatrices {
 public:
  static constexpr int most_rows = 24;

  // The rounded rows. Row r starts at levels + starts[r].
  struct Rows {
    const uint8_t* levels;
    int64_t count;
    int64_t starts[most_rows];
    uint8_t zeros[most_rows];
    float scales[most_rows];
  };

  // Each filter is symmetric, and holds whole matrices of that many columns side by side.
  ByteMatrices(std::span<const ByteFilter> filters, int64_t columns, TakeMemory take);

  // Rounds rows that lie `stride` floats apart, to bytes that lie as far apart in `room`.
  void round(const float* a, int64_t count, int64_t stride, float* room, Rows& rows) const;
  // Writes a panel's columns of the product, for rows that lie `stride` floats apart from `c` on.
  // The matrices are cut into the same panels as they would be in float32.
  void multiply(const Rows& rows, int64_t matrix, PanelLayout::Panel panel, float* c,
                int64_t stride) const;

 private:
  std::vector<PackedFilter> packed_;  // Their groups are the matrices.
  std::vector<int32_t> quads_;        // Where each lies in a row.
  std::vector<int32_t> no_start_;
  std::vector<float> no_bias_;
};

}  // namespace forerun::kernels
