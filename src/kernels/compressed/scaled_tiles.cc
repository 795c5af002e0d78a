// Multiplies blocks of 4 and 8 bits by a few rows of floats.
//
// Only the last integer of a word is shifted down. The others are masked where they lie, which
// multiplies each by a power of two, and the rows have been divided by the same.
#include "kernels/compressed/tiles.h"

#define HWY_TARGET_INCLUDE "kernels/compressed/scaled_tiles.cc"
#include <hwy/foreach_target.h>

#include "kernels/compressed/formats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE::compressed {
namespace {

bool scale_rows(const CompressedProduct& p, const GroupedRows& rows, int64_t first, int64_t end) {
  const auto bits = static_cast<int>(bits_of(p.matrix.layout.format)), fields = 32 / bits;
  float factors[32];
  for (int at = 0; at < 32; ++at) {
    factors[at] = at % fields == fields - 1 ? 1 : 1 / static_cast<float>(1 << at % fields * bits);
  }
  Vector poison = splat(0);
  for (int64_t row = first; row < end; ++row) {
    GroupedRows::Group* group = rows.groups(row);
    for (int64_t start = 0; start < rows.length; start += rows.group) {
      float* const x = rows.elements<float>(row) + start;
      poison += read_group(p, row, start, rows.group, x);
      Vector sum = splat(0);
      for (int64_t at = 0; at < rows.group; at += lanes) {
        sum += load(x + at);
        store(load(x + at) * load(factors + at), x + at);
      }
      *group++ = {1, hn::GetLane(hn::SumOfLanes(floats, sum))};
    }
  }
  return hn::AllTrue(floats, poison == splat(0));
}

// Adds the products of sixteen rows of weights to the sums, which take turns.
template <int Bits, int Chains, int Rows>
HWY_INLINE void add_sixteen(const float* x, int64_t x_stride, const std::byte* b,
                            int64_t plane_bytes, Row (&sums)[Chains][Rows]) {
  constexpr int fields = 32 / Bits;
#pragma GCC unroll 32
  for (int i = 0; i < 32; ++i) {
    const int k = i / 2, v = i % 2, field = k % fields;
    const auto word = load_line(b, plane_bytes, k / fields, v);
    const auto level = field == fields - 1
                           ? hn::ShiftRight<32 - Bits>(word)
                           : word & hn::Set(unsigned_words, ((1U << Bits) - 1) << field * Bits);
    const Vector weight = hn::ConvertTo(floats, hn::BitCast(hn::RebindToSigned<Floats>(), level));
#pragma GCC unroll 4
    for (int row = 0; row < Rows; ++row) {
      Vector& sum = sums[k % Chains][row].at[v];
      sum = hn::MulAdd(splat(x[row * x_stride + k]), weight, sum);
    }
  }
}

template <int Bits, int Rows>
void multiply_panels(const CompressedProduct& p, const GroupedRows& given, PanelRange range) {
  constexpr int chains = Rows == 1 ? 2 : 1;
  const GroupedRows rows = given;
  const CompressedOffsets offsets(p.matrix.layout);
  const GroupedRows::Group* const groups = rows.groups(0);
  const int64_t groups_each = rows.length / rows.group;
  for (int64_t panel = range.first_panel; panel < range.end_panel; ++panel) {
    Row totals[Rows];
    set_to_zero(totals);
    const auto add = [&](const BlockHeader& header, int64_t group, const std::byte* b) HWY_ATTR
        __attribute__((always_inline)) {
      Row sums[chains][Rows];
      set_to_zero(sums);
#pragma GCC unroll 8
      for (int i = 0; i < 2 * Rows; ++i) {
        sums[0][i / 2].at[i % 2] =
            header.zeros.at[i % 2] * splat(-groups[i / 2 * groups_each + group].sum);
      }
      const float* x = rows.elements<float>(0) + group * rows.group;
      for (const float* const end = x + rows.group; x < end; x += 16) {
        add_sixteen<Bits>(x, rows.length, b, offsets.plane_bytes, sums);
        b += 2 * Bits * width / CompressedLayout::planes_of_integers;
      }
#pragma GCC unroll 8
      for (int i = 0; i < 2 * Rows * chains; ++i) {
        const int v = i % 2, row = i / 2 % Rows;
        totals[row].at[v] =
            hn::MulAdd(sums[i / 2 / Rows][row].at[v], header.scales.at[v], totals[row].at[v]);
      }
    };
    for_each_group<Bits>(p.matrix, offsets, rows.group, panel, add);
#pragma GCC unroll 4
    for (int row = 0; row < Rows; ++row) finish_row(p, row, panel, totals[row]);
  }
}

void multiply_scaled(const CompressedProduct& p, const GroupedRows& rows, PanelRange range) {
  static constexpr decltype(&multiply_panels<4, 1>) kernels[][most_direct_rows] = {
      {multiply_panels<4, 1>, multiply_panels<4, 2>, multiply_panels<4, 3>, multiply_panels<4, 4>},
      {multiply_panels<8, 1>, multiply_panels<8, 2>, multiply_panels<8, 3>, multiply_panels<8, 4>}};
  kernels[p.matrix.layout.format == WeightFormat::int4 ? 0 : 1][p.rows - 1](p, rows, range);
}

}  // namespace
}  // namespace forerun::kernels::HWY_NAMESPACE::compressed
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace forerun::kernels {

bool scale_rows(const CompressedProduct& product, const GroupedRows& rows, int64_t first,
                int64_t end) {
  return FORERUN_DISPATCH(compressed::scale_rows)(product, rows, first, end);
}

void multiply_scaled(const CompressedProduct& product, const GroupedRows& rows, PanelRange range) {
  FORERUN_DISPATCH(compressed::multiply_scaled)(product, rows, range);
}

}  // namespace forerun::kernels
#endif
