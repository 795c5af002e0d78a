#include "kernels/gemm/half_matrix.h"

#include <algorithm>

#include "core/sizes.h"
#include "kernels/elementwise/activation.h"

#define HWY_TARGET_INCLUDE "kernels/gemm/half_matrix.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE {

constexpr int half_vectors = lanes == 8 ? 2 : 4;

int64_t half_panel_width() { return half_vectors * lanes; }

// Even and odd steps of the depth are summed apart, which hides the latency of a lone row.
template <int Rows>
HWY_NOINLINE void half_tile(const HalfMatrix& matrix, const HalfMatrix::Operands& in, int64_t row,
                            int64_t first) {
  const hn::Rebind<hwy::float16_t, Floats> halves;
  const int64_t depth = matrix.depth;
  const auto* weights = reinterpret_cast<const hwy::float16_t*>(in.packed) + first * depth;
  const float* x = in.x + row * depth;
  Vector sums[2][Rows][half_vectors];
#pragma GCC unroll 16
  for (int i = 0; i < Rows * half_vectors; ++i) {
    sums[0][i / half_vectors][i % half_vectors] = sums[1][i / half_vectors][i % half_vectors] =
        splat(0);
  }
  const auto add = [&](int64_t k, Vector(&to)[Rows][half_vectors]) __attribute__((always_inline))
  HWY_ATTR {
#pragma GCC unroll 4
    for (int v = 0; v < half_vectors; ++v, weights += lanes) {
      const Vector weight = hn::PromoteTo(floats, hn::LoadU(halves, weights));
#pragma GCC unroll 4
      for (int r = 0; r < Rows; ++r)
        to[r][v] = hn::MulAdd(splat(x[r * depth + k]), weight, to[r][v]);
    }
  };
  for (int64_t k = 0; k + 1 < depth; k += 2) {
    add(k, sums[0]);
    add(k + 1, sums[1]);
  }
  if (depth % 2 != 0) add(depth - 1, sums[0]);
#pragma GCC unroll 16
  for (int i = 0; i < Rows * half_vectors; ++i) {
    const int r = i / half_vectors, v = i % half_vectors;
    const int64_t column = first + v * lanes, count = std::min(lanes, matrix.columns - column);
    if (count <= 0) continue;
    const Vector bias = in.bias != nullptr ? load_first(in.bias + column, count) : splat(0);
    store_first(sums[0][r][v] + sums[1][r][v] + bias, in.y + (row + r) * matrix.columns + column,
                count);
  }
}

void half_panel(const HalfMatrix& matrix, const HalfMatrix::Operands& in, int64_t first) {
  int64_t row = 0;
  for (; row + 3 <= in.rows; row += 3) half_tile<3>(matrix, in, row, first);
  for (; row < in.rows; ++row) half_tile<1>(matrix, in, row, first);
}

}  // namespace forerun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace forerun::kernels {

bool HalfMatrix::is_fast() { return active_isa() != Isa::sse4; }

size_t HalfMatrix::packed_bytes() const {
  return depth * round_up(columns, FORERUN_DISPATCH(half_panel_width)()) * sizeof(Half);
}

void HalfMatrix::pack(const Half* from, int64_t depth_stride, int64_t column_stride,
                      Half* packed) const {
  const int64_t width = FORERUN_DISPATCH(half_panel_width)();
  for (int64_t first = 0; first < columns; first += width) {
    const int64_t count = std::min(width, columns - first);
    for (int64_t k = 0; k < depth; ++k, packed += width) {
      for (int64_t n = 0; n < count; ++n)
        packed[n] = from[k * depth_stride + (first + n) * column_stride];
      std::fill(packed + count, packed + width, Half{});
    }
  }
}

void HalfMatrix::multiply(const Operands& in, Workers workers) const {
  const int64_t width = FORERUN_DISPATCH(half_panel_width)();
  const int64_t cost = (in.rows + 1) * depth * width / 8;
  workers.for_ranges(divide_up(columns, width), cost,
                     [&](int64_t begin, int64_t end, int /*part*/) {
                       for (int64_t panel = begin; panel < end; ++panel)
                         FORERUN_DISPATCH(half_panel)(*this, in, panel * width);
                       if (in.activation.kind == Function::identity) return;
                       activate(in.activation, in.y + begin * width, in.rows,
                                std::min(end * width, columns) - begin * width, columns);
                     });
}

}  // namespace forerun::kernels
#endif
