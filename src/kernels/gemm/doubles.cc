#include "kernels/gemm/doubles.h"

#include <algorithm>

#define HWY_TARGET_INCLUDE "kernels/gemm/doubles.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<double> doubles;
using Doubles = hn::Vec<decltype(doubles)>;
constexpr int64_t half = lanes / 2, width = 2 * half;
// B is packed as it is needed, in pieces that stay in the L1 cache while a block of rows passes.
constexpr int64_t piece_depth = 2048 / width, block_rows = 192;

struct Piece {
  const double* a;
  const double* b;  // [depth][width]
  double* c;
  int64_t depth, columns;
};

template <int Rows>
HWY_INLINE void add_tile(const Piece& p, const int64_t* a_rows, const int64_t* c_rows) {
  Doubles sums[Rows][2];
#pragma GCC unroll 12
  for (int i = 0; i < 2 * Rows; ++i) sums[i / 2][i % 2] = hn::Zero(doubles);
  for (int64_t k = 0; k < p.depth; ++k) {
    const Doubles low = hn::Load(doubles, p.b + k * width),
                  high = hn::Load(doubles, p.b + k * width + half);
#pragma GCC unroll 6
    for (int r = 0; r < Rows; ++r) {
      const Doubles x = hn::Set(doubles, p.a[a_rows[r] + k]);
      sums[r][0] = hn::MulAdd(x, low, sums[r][0]);
      sums[r][1] = hn::MulAdd(x, high, sums[r][1]);
    }
  }
#pragma GCC unroll 12
  for (int i = 0; i < 2 * Rows; ++i) {
    const int64_t first = i % 2 * half, count = std::min(half, p.columns - first);
    double* to = p.c + c_rows[i / 2] + first;
    if (count > 0)
      store_first(load_first(doubles, to, count) + sums[i / 2][i % 2], doubles, to, count);
  }
}

void pack(const double* from, const PlainGemmOperands& in, const Piece& p, double* to) {
  for (int64_t k = 0; k < p.depth; ++k, from += in.depth_stride, to += width) {
    if (in.column_stride == 1 && p.columns == width) {
      std::memcpy(to, from, width * sizeof(double));
      continue;
    }
    for (int64_t n = 0; n < width; ++n) to[n] = n < p.columns ? from[n * in.column_stride] : 0;
  }
}

}  // namespace

void multiply_doubles(const GemmIndexing& indexing, int64_t columns, const PlainGemmOperands& in,
                      int64_t begin, int64_t end) {
  const auto *a = static_cast<const double*>(in.a), *b = static_cast<const double*>(in.b);
  auto* c = static_cast<double*>(in.c);
  int64_t a_rows[block_rows], c_rows[block_rows];
  HWY_ALIGN double packed[piece_depth * width];
  for (; begin < end; begin += block_rows) {
    const int64_t rows = std::min(block_rows, end - begin);
    indexing.locate(begin, rows, a_rows, c_rows);
    for (int64_t row = 0; row < rows; ++row) {
      if (in.bias == nullptr) std::fill_n(c + c_rows[row], columns, 0.0);
      if (in.bias != nullptr) std::memcpy(c + c_rows[row], in.bias, columns * sizeof(double));
    }
    for (const Segment& segment : indexing.segments) {
      for (int64_t k = 0; k < indexing.depth; k += piece_depth) {
        for (int64_t n = 0; n < columns; n += width) {
          const Piece piece{a + segment.a + k, packed, c + n,
                            std::min(piece_depth, indexing.depth - k),
                            std::min(width, columns - n)};
          pack(b + (segment.b + k) * in.depth_stride + n * in.column_stride, in, piece, packed);
          int64_t row = 0;
          for (; row + 6 <= rows; row += 6) add_tile<6>(piece, a_rows + row, c_rows + row);
          for (; row < rows; ++row) add_tile<1>(piece, a_rows + row, c_rows + row);
        }
      }
    }
  }
}

}  // namespace forerun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace forerun::kernels {

void multiply_doubles(const GemmIndexing& indexing, int64_t columns,
                      const PlainGemmOperands& operands, int64_t begin, int64_t end) {
  FORERUN_DISPATCH(multiply_doubles)(indexing, columns, operands, begin, end);
}

}  // namespace forerun::kernels
#endif
