#include "kernels/integer/byte_matrices.h"

#include "kernels/integer/elementwise.h"
#include "kernels/integer/features.h"

namespace forerun::kernels {

ByteMatrices::ByteMatrices(std::span<const ByteFilter> filters, int64_t columns, TakeMemory take)
    : layout_(filters[0].depth(), columns),
      no_start_(integer_features().widest_panel * integer_features().lanes()),
      no_bias_(no_start_.size()) {
  for (const ByteFilter& filter : filters) {
    for (int64_t first = 0; first < filter.outputs(); first += columns) {
      for (int64_t index = 0; index < layout_.panels(); ++index) {
        const PanelLayout::Panel panel = layout_.panel(index);
        packed_.emplace_back(filter.some_outputs(first + panel.first, panel.columns), 1, true,
                             take);
      }
    }
  }
  for (int32_t at = 0; at < layout_.depth(); at += 4) quads_.push_back(at);
  for (int vectors = 1; vectors <= integer_features().widest_panel; ++vectors) {
    kernels_.push_back(panel_kernel(vectors));
  }
}

void ByteMatrices::round(const float* a, int64_t count, int64_t stride, float* room,
                         Rows& rows) const {
  auto* const bytes = reinterpret_cast<uint8_t*>(room);
  rows.levels = bytes;
  rows.count = count;
  for (int64_t row = 0; row < count; ++row, a += stride) {
    const DynamicQuantParams levels = extremes_of(a, layout_.depth()).levels();
    rows.starts[row] = row * stride * int64_t{sizeof(float)};
    rows.zeros[row] = levels.zero;
    rows.scales[row] = levels.scale;
    to_levels(a, levels, bytes + rows.starts[row], layout_.depth());
  }
}

void ByteMatrices::multiply(const Rows& rows, int64_t matrix, PanelLayout::Panel panel, float* c,
                            int64_t stride) const {
  const PackedFilter& filter = packed_[matrix * layout_.panels() + panel.first / layout_.widest()];
  for (const PackedFilter::Panel& part : filter.panels) {
    const PanelJob job{.weights = filter.at(part.offset),
                       .quad_count = filter.quads(),
                       .columns = part.columns,
                       .start = no_start_.data(),
                       .column_sums = &filter.sums[part.first_column],
                       .zero_offset = integer_features().dot_offset,
                       .row_step = 1,
                       .scales = &filter.scales[part.first_column],
                       .biases = no_bias_.data(),
                       .dtype = DType::float32,
                       .y_stride = stride};
    kernels_[part.vectors - 1](job, {.x = rows.levels,
                                     .pixels = rows.starts,
                                     .quads = quads_.data(),
                                     .count = rows.count,
                                     .y = c + panel.first + part.first_column,
                                     .zeros = rows.zeros,
                                     .scales = rows.scales});
  }
}

}  // namespace forerun::kernels
