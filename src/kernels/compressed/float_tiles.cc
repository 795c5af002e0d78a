// Widens compressed weights to floats: in registers for a few rows, and into memory for many.
#include "kernels/compressed/tiles.h"

#define HWY_TARGET_INCLUDE "kernels/compressed/float_tiles.cc"
#include <hwy/foreach_target.h>

#include "kernels/compressed/formats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE::compressed {
namespace {

// Several partial sums hide the latency of a multiply-add, and bound the error of a long sum.
template <class Format, int Rows>
void multiply_rows(const CompressedProduct& p, PanelRange range) {
  constexpr int chains = Rows == 1 ? 4 : Rows == 2 ? 2 : 1;
  constexpr int64_t stretch = 512, planes = CompressedLayout::planes_of_floats;
  const int64_t depth = p.matrix.layout.depth;
  const float* const a = p.a + range.first_row * depth;
  const CompressedOffsets offsets(p.matrix.layout);
  for (int64_t panel = range.first_panel; panel < range.end_panel; ++panel) {
    const std::byte* b = p.matrix.data + offsets.line(panel, 0);
    Row totals[Rows];
    set_to_zero(totals);
    for (int64_t k = 0; k < depth;) {
      Row sums[chains][Rows];
      set_to_zero(sums);
      const auto add = [&](int plane, Row(&sum)[Rows]) HWY_ATTR __attribute__((always_inline)) {
        const Row weights = Format::read(b + plane * offsets.plane_bytes);
#pragma GCC unroll 8
        for (int i = 0; i < 2 * Rows; ++i) {
          Vector& one = sum[i / 2].at[i % 2];
          one = hn::MulAdd(splat(a[i / 2 * depth + k + plane]), weights.at[i % 2], one);
        }
      };
      const int64_t end = std::min(depth, k + stretch);
      for (; k + planes <= end; k += planes, b += Format::bytes) {
#pragma GCC unroll 4
        for (int plane = 0; plane < planes; ++plane) add(plane, sums[plane % chains]);
      }
      for (int plane = 0; k + plane < end; ++plane) add(plane, sums[0]);
      k = end;
#pragma GCC unroll 8
      for (int i = 0; i < 2 * Rows * chains; ++i) {
        totals[i / 2 % Rows].at[i % 2] += sums[i / 2 / Rows][i / 2 % Rows].at[i % 2];
      }
    }
    for (int r = 0; r < Rows; ++r) finish_row(p, range.first_row + r, panel, totals[r]);
  }
}

void multiply_floats(const CompressedProduct& p, PanelRange range) {
  with_rows(p.matrix.layout.format, [&]<class Format>(Format) HWY_ATTR {
    constexpr decltype(&multiply_rows<Format, 1>) by_rows[most_direct_rows] = {
        multiply_rows<Format, 1>, multiply_rows<Format, 2>, multiply_rows<Format, 3>,
        multiply_rows<Format, 4>};
    by_rows[range.end_row - range.first_row - 1](p, range);
  });
}

template <int Bits, class Put>
HWY_INLINE void widen_blocks(const CompressedMatrix& matrix, int64_t panel, int64_t first,
                             int64_t end, const Put& put) {
  constexpr int per_word = 32 / Bits;
  const CompressedLayout& layout = matrix.layout;
  const CompressedOffsets offsets(layout);
  const auto mask = hn::Set(unsigned_words, (1U << Bits) - 1);
  for (int64_t k = first, block = first / layout.block; k < end; ++block) {
    const BlockHeader header(layout, matrix.data + offsets.header(panel, block));
    for (const int64_t block_end = std::min(end, (block + 1) * layout.block); k < block_end;) {
      const std::byte* const at = matrix.data + offsets.line(panel, k / per_word);
      hn::Vec<decltype(unsigned_words)> words[] = {load_words(at), load_words(at + 4 * lanes)};
#pragma GCC unroll 8
      for (int field = 0; field < per_word; ++field, ++k) {
        Row row;
#pragma GCC unroll 2
        for (int v = 0; v < 2; ++v) {
          const auto level = hn::BitCast(hn::RebindToSigned<Floats>(), words[v] & mask);
          row.at[v] = (hn::ConvertTo(floats, level) - header.zeros.at[v]) * header.scales.at[v];
          words[v] = hn::ShiftRight<Bits>(words[v]);
        }
        put(row);
      }
    }
  }
}

void widen_panel(const CompressedMatrix& matrix, int64_t panel, int64_t first, int64_t count,
                 int64_t vectors, float* to, int64_t stride) {
  const CompressedLayout& layout = matrix.layout;
  Row scales{splat(1), splat(1)};
  for (int64_t v = 0; matrix.scales != nullptr && v < vectors; ++v) {
    const int64_t column = panel * width + v * lanes;
    scales.at[v] =
        load_first(matrix.scales + column, std::clamp<int64_t>(layout.columns - column, 0, lanes));
  }
  const auto put = [&](Row row) HWY_ATTR __attribute__((always_inline)) {
    store(row.at[0] * scales.at[0], to);
    if (vectors > 1) store(row.at[1] * scales.at[1], to + lanes);
    to += stride;
  };
  if (layout.format == WeightFormat::int4) {
    widen_blocks<4>(matrix, panel, first, first + count, put);
  } else if (layout.format == WeightFormat::int8) {
    widen_blocks<8>(matrix, panel, first, first + count, put);
  } else {
    const CompressedOffsets offsets(layout);
    with_rows(layout.format, [&](auto rows) HWY_ATTR {
      for (int64_t k = first; k < first + count; ++k)
        put(rows.read(matrix.data + offsets.line(panel, k)));
    });
  }
}

int64_t panel_width() { return width; }

}  // namespace
}  // namespace forerun::kernels::HWY_NAMESPACE::compressed
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace forerun::kernels {

int64_t CompressedLayout::width() { return FORERUN_DISPATCH(compressed::panel_width)(); }

void multiply_floats(const CompressedProduct& product, PanelRange range) {
  FORERUN_DISPATCH(compressed::multiply_floats)(product, range);
}

void widen_panel(const CompressedMatrix& matrix, int64_t panel, int64_t first, int64_t count,
                 int64_t vectors, float* to, int64_t stride) {
  FORERUN_DISPATCH(compressed::widen_panel)(matrix, panel, first, count, vectors, to, stride);
}

}  // namespace forerun::kernels
#endif
