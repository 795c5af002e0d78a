// Transposes a block of a matrix in square tiles of SIMD registers. Rows and columns are the
// destination's.

#if defined(FORERUN_KERNELS_MOVEMENT_TRANSPOSE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FORERUN_KERNELS_MOVEMENT_TRANSPOSE_INL_H
#undef FORERUN_KERNELS_MOVEMENT_TRANSPOSE_INL_H
#else
#define FORERUN_KERNELS_MOVEMENT_TRANSPOSE_INL_H
#endif

#include <algorithm>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE::transposing {

// The most rows and columns of a block.
constexpr int64_t block_side = 64;

// A part of the matrix. Column c lies dense at `columns[c]`, and row r is written at `rows[r]`.
template <class T>
struct Block {
  const T* columns[block_side];
  T* rows[block_side];
};

// Either kind of round, a perfect shuffle or its inverse, rotates by one place the bits that number
// an element of the tile. After log2(Side) rounds the bits of row and column have changed places.
template <class T, int Side>
HWY_INLINE void transpose_tile(const Block<T>& block, int64_t row, int64_t column) {
  const hn::FixedTag<T, Side> tag;
  hn::Vec<decltype(tag)> lines[Side], next[Side];
#pragma GCC unroll 16
  for (int i = 0; i < Side; ++i) lines[i] = hn::LoadU(tag, block.columns[column + i] + row);
#pragma GCC unroll 4
  for (int round = 1; round < Side; round *= 2) {
#pragma GCC unroll 8
    for (int i = 0; i < Side / 2; ++i) {
      if constexpr (Side * sizeof(T) <= 16) {
        next[2 * i] = hn::InterleaveLower(tag, lines[i], lines[i + Side / 2]);
        next[2 * i + 1] = hn::InterleaveUpper(tag, lines[i], lines[i + Side / 2]);
      } else {
        next[i] = hn::ConcatEven(tag, lines[2 * i + 1], lines[2 * i]);
        next[i + Side / 2] = hn::ConcatOdd(tag, lines[2 * i + 1], lines[2 * i]);
      }
    }
#pragma GCC unroll 16
    for (int i = 0; i < Side; ++i) lines[i] = next[i];
  }
#pragma GCC unroll 16
  for (int i = 0; i < Side; ++i) hn::StoreU(lines[i], tag, block.rows[row + i] + column);
}

// The same for vectors of two halves, between which AVX2 shuffles slowly. Loads put them in place.
template <class T, int Side>
HWY_INLINE void transpose_halves(const Block<T>& block, int64_t row, int64_t column) {
  constexpr int half = Side / 2;
  const hn::FixedTag<T, Side> tag;
  const hn::FixedTag<T, half> narrow;
#pragma GCC unroll 2
  for (int64_t top = row; top < row + Side; top += half) {
    hn::Vec<decltype(tag)> lines[half], next[half];
#pragma GCC unroll 4
    for (int i = 0; i < half; ++i) {
      lines[i] = hn::Combine(tag, hn::LoadU(narrow, block.columns[column + half + i] + top),
                             hn::LoadU(narrow, block.columns[column + i] + top));
    }
#pragma GCC unroll 2
    for (int round = 1; round < half; round *= 2) {
#pragma GCC unroll 2
      for (int i = 0; i < half / 2; ++i) {
        next[2 * i] = hn::InterleaveLower(tag, lines[i], lines[i + half / 2]);
        next[2 * i + 1] = hn::InterleaveUpper(tag, lines[i], lines[i + half / 2]);
      }
#pragma GCC unroll 4
      for (int i = 0; i < half; ++i) lines[i] = next[i];
    }
#pragma GCC unroll 4
    for (int i = 0; i < half; ++i) hn::StoreU(lines[i], tag, block.rows[top + i] + column);
  }
}

// Uses the largest tile that fits. The last tile of an axis overlaps the one before it.
template <class T, int Side>
void transpose_block(const Block<T>& block, int64_t rows, int64_t columns) {
  if constexpr (Side < 4) {
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < columns; ++column) {
        const void* element = block.columns[column] + row;
        std::memcpy(block.rows[row] + column, element, sizeof(T));
      }
    }
  } else if (rows < Side || columns < Side) {
    transpose_block<T, Side / 2>(block, rows, columns);
  } else {
    for (int64_t row = 0; row < rows; row += Side) {
      for (int64_t column = 0; column < columns; column += Side) {
        const int64_t top = std::min(row, rows - Side), left = std::min(column, columns - Side);
        if constexpr (Side * sizeof(T) == 32) {
          transpose_halves<T, Side>(block, top, left);
        } else {
          transpose_tile<T, Side>(block, top, left);
        }
      }
    }
  }
}

}  // namespace forerun::kernels::HWY_NAMESPACE::transposing
HWY_AFTER_NAMESPACE();

#endif
