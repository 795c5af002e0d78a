// Matrix products in float64 and in integers, whose weights are not packed.
#include <type_traits>

#include "core/visit_dtype.h"
#include "kernels/gemm/doubles.h"
#include "kernels/gemm/gemm.h"

namespace forerun::kernels {
namespace {

template <class T>
void plain_rows(const GemmIndexing& indexing, int64_t columns, const PlainGemmOperands& in,
                int64_t begin, int64_t end) {
  // Unsigned arithmetic wraps, where signed would be undefined.
  using Wide = std::conditional_t<std::is_integral_v<T>,
                                  std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>, double>;
  const auto* bias = static_cast<const T*>(in.bias);
  for (int64_t row = begin; row < end; ++row) {
    int64_t a_row = 0, c_row = 0;
    indexing.locate(row, 1, &a_row, &c_row);
    T* __restrict c = static_cast<T*>(in.c) + c_row;
    for (int64_t n = 0; n < columns; ++n) c[n] = bias != nullptr ? bias[n] : T{};
    for (const Segment& segment : indexing.segments) {
      for (int64_t k = 0; k < indexing.depth; ++k) {
        const auto x = static_cast<Wide>(static_cast<const T*>(in.a)[a_row + segment.a + k]);
        const T* b = static_cast<const T*>(in.b) + (segment.b + k) * in.depth_stride;
        for (int64_t n = 0; n < columns; ++n) {
          c[n] = static_cast<T>(static_cast<Wide>(c[n]) +
                                x * static_cast<Wide>(b[n * in.column_stride]));
        }
      }
    }
  }
}

}  // namespace

void plain_gemm(const GemmIndexing& indexing, int64_t columns, const PlainGemmOperands& operands,
                Workers workers) {
  const auto rows = operands.dtype == DType::float64
                        ? &multiply_doubles
                        : visit_dtype(operands.dtype, []<class T>(T) { return &plain_rows<T>; });
  workers.for_ranges(
      indexing.rows(), 4 * indexing.total_depth() * columns,
      [&](int64_t begin, int64_t end, int /*part*/) {
        rows(indexing, columns, operands, begin, end);
      },
      block_rows);
}

}  // namespace forerun::kernels
