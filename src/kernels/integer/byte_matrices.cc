#include "kernels/integer/byte_matrices.h"

#include "kernels/gemm/panel.h"
#include "kernels/integer/elementwise.h"
#include "kernels/integer/features.h"

namespace forerun::kernels {

ByteMatrices::ByteMatrices(std::span<const ByteFilter> filters, int64_t columns, TakeMemory take)
    : no_start_(panel_kernels().most_columns), no_bias_(no_start_.size()) {
  for (const ByteFilter& filter : filters)
    packed_.emplace_back(filter, filter.outputs() / columns, true, take);
  for (int32_t at = 0; at < packed_[0].depth; at += 4) quads_.push_back(at);
}

void ByteMatrices::round(const float* a, int64_t count, int64_t stride, float* room,
                         Rows& rows) const {
  auto* const bytes = reinterpret_cast<uint8_t*>(room);
  rows.levels = bytes;
  rows.count = count;
  for (int64_t row = 0; row < count; ++row, a += stride) {
    const DynamicQuantParams levels = extremes_of(a, packed_[0].depth).levels();
    rows.starts[row] = row * stride * int64_t{sizeof(float)};
    rows.zeros[row] = levels.zero;
    rows.scales[row] = levels.scale;
    to_levels(a, levels, bytes + rows.starts[row], packed_[0].depth);
  }
}

void ByteMatrices::multiply(const Rows& rows, int64_t matrix, PanelLayout::Panel panel, float* c,
                            int64_t stride) const {
  const int64_t each = packed_[0].groups, group = matrix % each;
  const PackedFilter& filter = packed_[matrix / each];
  const int64_t column = group * filter.layout.columns() + panel.first;
  const PanelJob job{.weights = filter.at(filter.offset(group, panel)),
                     .quad_count = filter.quads(),
                     .excess = filter.excess_of(group, panel),
                     .columns = panel.columns,
                     .start = no_start_.data(),
                     .column_sums = &filter.sums[column],
                     .zero_offset = integer_features().dot_offset,
                     .row_step = 1,
                     .scales = &filter.scales[column],
                     .biases = no_bias_.data(),
                     .dtype = DType::float32,
                     .y_stride = stride};
  panel_kernel(vectors_of(panel), filter.products())(job, {.x = rows.levels,
                                                           .pixels = rows.starts,
                                                           .quads = quads_.data(),
                                                           .count = rows.count,
                                                           .y = c + panel.first,
                                                           .zeros = rows.zeros,
                                                           .scales = rows.scales});
}

}  // namespace forerun::kernels
