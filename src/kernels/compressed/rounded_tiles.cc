// Multiplies blocks of 4 and 8 bits as integers, by rows that have been rounded to bytes.
#include <array>
#include <utility>

#include "kernels/compressed/tiles.h"

#define HWY_TARGET_INCLUDE "kernels/compressed/rounded_tiles.cc"
#include <hwy/foreach_target.h>

#include "kernels/compressed/formats-inl.h"
#include "kernels/integer/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE::compressed {
namespace {

// The next two add, to each 32-bit lane, the products of its four unsigned weights and four signed
// levels. `total` gives the sums of at most eight such steps.

struct ByteDot {
  static constexpr bool takes_bytes = true;
  // ARM multiplies signed bytes only, and gets 8-bit weights less this.
  static constexpr int byte_offset = HWY_ARCH_X86 ? 0 : 128;
  static HWY_INLINE Words add(Words sums, Words weights, Words levels) {
    return NativeDot::add(sums, weights, levels);
  }
  static HWY_INLINE Words total(Words sums) { return sums; }
};

// For weights under 16, whose products can be summed in 16 bits.
struct NibbleDot {
  static constexpr bool takes_bytes = false;
  static constexpr int byte_offset = 0;
  static HWY_INLINE Words add(Words sums, Words weights, Words levels) {
    sums = hn::BitCast(words, hn::BitCast(shorts, sums) + multiply_pairs(weights, levels));
#if HWY_ARCH_X86
    asm("" : "+v"(sums.raw));  // Keeps g++ from reordering the sums into spills.
#endif
    return sums;
  }
  static HWY_INLINE Words total(Words sums) {
    return add_pairs(hn::Zero(words), hn::BitCast(shorts, sums), hn::Set(shorts, 1));
  }
};

constexpr int64_t most_rows = HWY_TARGET <= HWY_AVX3 || HWY_ARCH_ARM_A64 ? 6 : 4;

HWY_INLINE Words low_nibbles(Words x) { return x & hn::Set(words, 0x0f0f0f0f); }
HWY_INLINE Words high_nibbles(Words x) { return low_nibbles(hn::ShiftRight<4>(x)); }

// The integer products of one group. `quad(pair, half, v)` gives vector v of the weights for the
// four levels from 8 pair + 4 half on.
template <class Dot, int Rows, class Quad>
HWY_INLINE void sum_group(const GroupedRows& rows, const int8_t* levels, const Quad& quad,
                          Words (&sums)[Rows][2]) {
#pragma GCC unroll 12
  for (int i = 0; i < 2 * Rows; ++i) sums[i / 2][i % 2] = hn::Zero(words);
  const auto add_sixteen = [&](int first_pair) HWY_ATTR __attribute__((always_inline)) {
#pragma GCC unroll 4
    for (int step = 0; step < 4; ++step) {
      const int pair = first_pair + step / 2, half = step % 2;
      const Words weights[] = {quad(pair, half, 0), quad(pair, half, 1)};
#pragma GCC unroll 6
      for (int row = 0; row < Rows; ++row) {
        const Words x = repeat_quad(levels + row * rows.length + 8 * pair + 4 * half);
        sums[row][0] = Dot::add(sums[row][0], weights[0], x);
        sums[row][1] = Dot::add(sums[row][1], weights[1], x);
      }
    }
  };
  add_sixteen(0);
  if (rows.group == 32) add_sixteen(2);
#pragma GCC unroll 12
  for (int i = 0; i < 2 * Rows; ++i) sums[i / 2][i % 2] = Dot::total(sums[i / 2][i % 2]);
}

template <class Dot, int Bits, int Rows>
HWY_INLINE void multiply_group(const GroupedRows& rows, const int8_t* levels, const std::byte* b,
                               int64_t plane_bytes, Words (&sums)[Rows][2]) {
  const auto word = [=](int64_t line, int v)
                        HWY_ATTR { return hn::BitCast(words, load_line(b, plane_bytes, line, v)); };
  if constexpr (Bits == 4) {
    sum_group<Dot>(
        rows, levels,
        [&](int64_t pair, int half, int v) HWY_ATTR {
          return half == 0 ? low_nibbles(word(pair, v)) : high_nibbles(word(pair, v));
        },
        sums);
  } else if constexpr (Dot::takes_bytes) {
    const Words flip = hn::BitCast(words, hn::Set(bytes, Dot::byte_offset));
    sum_group<Dot>(
        rows, levels,
        [&](int64_t pair, int half, int v) HWY_ATTR { return word(2 * pair + half, v) ^ flip; },
        sums);
  } else {
    Words high[Rows][2];
    sum_group<Dot>(
        rows, levels,
        [&](int64_t pair, int half, int v)
            HWY_ATTR { return high_nibbles(word(2 * pair + half, v)); },
        high);
    sum_group<Dot>(
        rows, levels,
        [&](int64_t pair, int half, int v)
            HWY_ATTR { return low_nibbles(word(2 * pair + half, v)); },
        sums);
#pragma GCC unroll 12
    for (int i = 0; i < 2 * Rows; ++i) sums[i / 2][i % 2] += hn::ShiftLeft<4>(high[i / 2][i % 2]);
  }
}

template <class Dot, int Bits, int Rows>
HWY_NOINLINE void tile(const CompressedProduct& p, const GroupedRows& given, int64_t first_row,
                       int64_t panel, const CompressedOffsets& offsets) {
  const GroupedRows rows = given;
  const int8_t* const levels = rows.elements<int8_t>(first_row);
  const GroupedRows::Group* const groups = rows.groups(first_row);
  const int64_t groups_each = rows.length / rows.group, plane_bytes = offsets.plane_bytes;
  Row totals[Rows];
  set_to_zero(totals);
  const auto add = [&](const BlockHeader& header, int64_t group, const std::byte* b) HWY_ATTR
      __attribute__((always_inline)) {
    Words sums[Rows][2];
    multiply_group<Dot, Bits>(rows, levels + group * rows.group, b, plane_bytes, sums);
#pragma GCC unroll 12
    for (int i = 0; i < 2 * Rows; ++i) {
      const int row = i / 2, v = i % 2;
      const GroupedRows::Group& x = groups[row * groups_each + group];
      Vector zero = header.zeros.at[v];
      if constexpr (Bits == 8 && Dot::byte_offset != 0) zero -= splat(Dot::byte_offset);
      const Vector sum = hn::NegMulAdd(zero, splat(x.sum), hn::ConvertTo(floats, sums[row][v]));
      totals[row].at[v] = hn::MulAdd(sum, header.scales.at[v] * splat(x.scale), totals[row].at[v]);
    }
  };
  for_each_group<Bits>(p.matrix, offsets, rows.group, panel, add);
#pragma GCC unroll 6
  for (int row = 0; row < Rows; ++row) finish_row(p, first_row + row, panel, totals[row]);
}

template <class Dot, int Bits, int... Rows>
constexpr auto tiles_by_rows(std::integer_sequence<int, Rows...> /*heights*/) {
  return std::array{&tile<Dot, Bits, Rows + 1>...};
}

template <class Dot, int Bits>
void multiply_panels(const CompressedProduct& p, const GroupedRows& rows, PanelRange range) {
  static constexpr auto by_rows =
      tiles_by_rows<Dot, Bits>(std::make_integer_sequence<int, most_rows>());
  const CompressedOffsets offsets(p.matrix.layout);
  for (int64_t panel = range.first_panel; panel < range.end_panel; ++panel) {
    for (int64_t row = range.first_row; row < range.end_row; row += most_rows) {
      by_rows[std::min(most_rows, range.end_row - row) - 1](p, rows, row, panel, offsets);
    }
  }
}

void multiply_rounded(const CompressedProduct& p, const GroupedRows& rows, PanelRange range) {
  const bool nibbles = p.matrix.layout.format == WeightFormat::int4;
  if constexpr (HWY_TARGET != HWY_SSE4) {
    if (integer_features().dot) {
      return (nibbles ? multiply_panels<ByteDot, 4> : multiply_panels<ByteDot, 8>)(p, rows, range);
    }
  }
  (nibbles ? multiply_panels<NibbleDot, 4> : multiply_panels<NibbleDot, 8>)(p, rows, range);
}

HWY_INLINE GroupedRows::Group round_group(const float* x, int64_t count, int8_t* levels) {
  Vector peak = splat(0x1p-100F);  // The scale must not be denormal.
  for (int64_t at = 0; at < count; at += lanes) peak = hn::Max(peak, hn::Abs(load(x + at)));
  peak = hn::MaxOfLanes(floats, peak);
  const Vector gain = splat(127) / peak;
  const hn::Rebind<int8_t, Floats> narrow;
  Words sum = hn::Zero(words);
  for (int64_t at = 0; at < count; at += lanes) {
    const Words level = nearest(load(x + at) * gain);
    hn::StoreU(hn::DemoteTo(narrow, level), narrow, levels + at);
    sum += level;
  }
  return {hn::GetLane(peak) / 127, static_cast<float>(hn::GetLane(hn::SumOfLanes(words, sum)))};
}

// The low nibbles of a word hold the even rows, and the high ones the odd rows.
void even_levels_first(int8_t* levels, int64_t count) {
  const hn::Full128<int8_t> sixteen;
  alignas(16) static constexpr int8_t order[] = {0, 2,  4,  6,  1, 3,  5,  7,
                                                 8, 10, 12, 14, 9, 11, 13, 15};
  for (int8_t* at = levels; at < levels + count; at += 16) {
    hn::StoreU(hn::TableLookupBytes(hn::LoadU(sixteen, at), hn::Load(sixteen, order)), sixteen, at);
  }
}

bool round_rows(const CompressedProduct& p, const GroupedRows& rows, int64_t first, int64_t end) {
  Vector poison = splat(0);
  for (int64_t row = first; row < end; ++row) {
    auto* const levels = rows.elements<int8_t>(row);
    GroupedRows::Group* group = rows.groups(row);
    for (int64_t start = 0; start < rows.length; start += rows.group) {
      alignas(64) float x[32];
      poison += read_group(p, row, start, rows.group, x);
      *group++ = round_group(x, rows.group, levels + start);
    }
    if (p.matrix.layout.format == WeightFormat::int4) even_levels_first(levels, rows.length);
  }
  return hn::AllTrue(floats, poison == splat(0));
}

}  // namespace
}  // namespace forerun::kernels::HWY_NAMESPACE::compressed
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace forerun::kernels {

bool round_rows(const CompressedProduct& product, const GroupedRows& rows, int64_t first,
                int64_t end) {
  return FORERUN_DISPATCH(compressed::round_rows)(product, rows, first, end);
}

void multiply_rounded(const CompressedProduct& product, const GroupedRows& rows, PanelRange range) {
  FORERUN_DISPATCH(compressed::multiply_rounded)(product, rows, range);
}

}  // namespace forerun::kernels
#endif
