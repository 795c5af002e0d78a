// Multiplies blocks of 4 and 8 bits as integers, by rows that have been rounded to bytes.
#include <array>
#include <utility>

#include "kernels/compressed/tiles.h"

#define HWY_TARGET_INCLUDE "kernels/compressed/integer_tiles.cc"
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
#if HWY_TARGET <= HWY_AVX3
    const Shorts pairs{_mm512_maddubs_epi16(weights.raw, levels.raw)};
#elif HWY_TARGET == HWY_AVX2
    const Shorts pairs{_mm256_maddubs_epi16(weights.raw, levels.raw)};
#elif HWY_ARCH_X86
    const Shorts pairs{_mm_maddubs_epi16(weights.raw, levels.raw)};
#else
    const int8x16_t w = vreinterpretq_s8_s32(weights.raw), x = vreinterpretq_s8_s32(levels.raw);
    const Shorts pairs(vpaddq_s16(vmull_s8(vget_low_s8(w), vget_low_s8(x)), vmull_high_s8(w, x)));
#endif
    sums = hn::BitCast(words, hn::BitCast(shorts, sums) + pairs);
#if HWY_ARCH_X86
    asm("" : "+v"(sums.raw));  // Keeps g++ from reordering the sums into spills.
#endif
    return sums;
  }
  static HWY_INLINE Words total(Words sums) {
    return add_pairs(hn::Zero(words), hn::BitCast(shorts, sums), hn::Set(shorts, 1));
  }
};

constexpr int most_lines = HWY_TARGET <= HWY_AVX3 || HWY_ARCH_ARM_A64 ? 6 : 4;

HWY_INLINE Words low_nibbles(Words x) { return x & hn::Set(words, 0x0f0f0f0f); }
HWY_INLINE Words high_nibbles(Words x) { return low_nibbles(hn::ShiftRight<4>(x)); }

// The integer products of one group. `quad(pair, half, v)` gives vector v of the weights for the four levels from 8 pair + 4 half on.
template <class Dot, int Lines, class Quad>
HWY_INLINE void sum_group(const ByteRows& rows, const int8_t* levels, const Quad& quad,
                          Words (&sums)[Lines][2]) {
#pragma GCC unroll 12
  for (int i = 0; i < 2 * Lines; ++i) sums[i / 2][i % 2] = hn::Zero(words);
  const auto add_sixteen = [&](int first_pair) HWY_ATTR __attribute__((always_inline)) {
#pragma GCC unroll 4
    for (int step = 0; step < 4; ++step) {
      const int pair = first_pair + step / 2, half = step % 2;
      const Words weights[] = {quad(pair, half, 0), quad(pair, half, 1)};
#pragma GCC unroll 6
      for (int line = 0; line < Lines; ++line) {
        int32_t four = 0;
        std::memcpy(&four, levels + line * rows.length + 8 * pair + 4 * half, sizeof four);
        const Words x = hn::Set(words, four);
        sums[line][0] = Dot::add(sums[line][0], weights[0], x);
        sums[line][1] = Dot::add(sums[line][1], weights[1], x);
      }
    }
  };
  add_sixteen(0);
  if (rows.group == 32) add_sixteen(2);
#pragma GCC unroll 12
  for (int i = 0; i < 2 * Lines; ++i) sums[i / 2][i % 2] = Dot::total(sums[i / 2][i % 2]);
}

template <class Dot, int Bits, int Lines>
HWY_INLINE void multiply_group(const ByteRows& rows, const int8_t* levels, const std::byte* b, int64_t plane_bytes, Words (&sums)[Lines][2]) {
  const auto word = [=](int64_t line, int v) HWY_ATTR { return load_quads(b + line % 2 * plane_bytes + 4 * (line / 2 * width + v * lanes)); };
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
    Words high[Lines][2];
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
    for (int i = 0; i < 2 * Lines; ++i) sums[i / 2][i % 2] += hn::ShiftLeft<4>(high[i / 2][i % 2]);
  }
}

template <class Dot, int Bits, int Lines>
HWY_NOINLINE void tile(const CompressedProduct& p, const ByteRows& given, int64_t row,
                       int64_t panel, const CompressedOffsets& offsets) {
  const CompressedLayout layout = p.matrix.layout;
  const ByteRows rows = given;
  const int8_t* levels = rows.levels(row * rows.terms);
  const ByteRows::Group* group = rows.groups(row * rows.terms);
  const int64_t groups = rows.length / rows.group, group_bytes = rows.group * Bits / 16 * width;
  static_assert(CompressedLayout::planes_of_integers == 2);
  const int64_t plane_bytes = offsets.plane_bytes, header_bytes = offsets.header_bytes;
  const std::byte* b = p.matrix.data + offsets.line(panel, 0);
  const std::byte* headers = p.matrix.data + offsets.header(panel, 0);
  Row totals[Lines] = {};
  for (const int8_t* const end = levels + rows.length; levels < end; headers += header_bytes) {
    BlockHeader header(layout, headers);
    if constexpr (Bits == 8 && Dot::byte_offset != 0) {
      for (Vector& zero : header.zeros.at) zero -= splat(Dot::byte_offset);
    }
    for (const int8_t* const block_end = levels + layout.block; levels < block_end;) {
      Words sums[Lines][2];
      multiply_group<Dot, Bits>(rows, levels, b, plane_bytes, sums);
#pragma GCC unroll 12
      for (int i = 0; i < 2 * Lines; ++i) {
        const int line = i / 2, v = i % 2;
        const ByteRows::Group& x = group[line * groups];
        const Vector sum =
            hn::NegMulAdd(header.zeros.at[v], splat(x.sum), hn::ConvertTo(floats, sums[line][v]));
        totals[line].at[v] =
            hn::MulAdd(sum, header.scales.at[v] * splat(x.scale), totals[line].at[v]);
      }
      levels += rows.group;
      b += group_bytes;
      ++group;
    }
  }
  Row lines[Lines];  // The totals stay in registers only if no index into them varies.
#pragma GCC unroll 6
  for (int line = 0; line < Lines; ++line) lines[line] = totals[line];
  for (int first = 0; first < Lines; first += rows.terms, ++row) {
    Row sum = {};
    for (int line = std::min(Lines, first + rows.terms) - 1; line >= first; --line) {
      for (int v = 0; v < 2; ++v) sum.at[v] += lines[line].at[v];
    }
    finish_row(p, row, panel, sum);
  }
}

template <class Dot, int Bits, int... Lines>
constexpr auto tiles_by_lines(std::integer_sequence<int, Lines...> /*heights*/) {
  return std::array{&tile<Dot, Bits, Lines + 1>...};
}

template <class Dot, int Bits>
void multiply_panels(const CompressedProduct& p, const ByteRows& rows, PanelRange range) {
  static constexpr auto by_lines =
      tiles_by_lines<Dot, Bits>(std::make_integer_sequence<int, most_lines>());
  const int64_t most_rows = most_lines / rows.terms;
  const CompressedOffsets offsets(p.matrix.layout);
  for (int64_t panel = range.first_panel; panel < range.end_panel; ++panel) {
    for (int64_t row = range.first_row; row < range.end_row; row += most_rows) {
      by_lines[std::min(most_rows, range.end_row - row) * rows.terms - 1](
          p, rows, row, panel, offsets);
    }
  }
}

void multiply_integers(const CompressedProduct& p, const ByteRows& rows, PanelRange range) {
  const bool nibbles = p.matrix.layout.format == WeightFormat::int4;
  if constexpr (HWY_TARGET != HWY_SSE4) {
    if (integer_features().dot) {
      return (nibbles ? multiply_panels<ByteDot, 4> : multiply_panels<ByteDot, 8>)(p, rows, range);
    }
  }
  (nibbles ? multiply_panels<NibbleDot, 4> : multiply_panels<NibbleDot, 8>)(p, rows, range);
}

// Rounds one group to the levels of one term, and leaves in `x` what that misses.
HWY_INLINE ByteRows::Group round_group(float* x, int64_t count, float scale, int8_t* levels) {
  const hn::Rebind<int8_t, Floats> narrow;
  const Vector gain = splat(1 / scale);
  Vector sum = splat(0);
  for (int64_t at = 0; at < count; at += lanes) {
    const Words level = nearest(at_most(at_least(load(x + at) * gain, splat(-127)), splat(127)));
    const Vector whole = hn::ConvertTo(floats, level);
    hn::StoreU(hn::DemoteTo(narrow, level), narrow, levels + at);
    store(hn::NegMulAdd(whole, splat(scale), load(x + at)), x + at);
    sum += whole;
  }
  return {scale, hn::GetLane(hn::SumOfLanes(floats, sum))};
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

bool round_rows(const CompressedProduct& p, const ByteRows& rows, int64_t first, int64_t end) {
  // The scale of a third term must not be denormal.
  constexpr float least_peak = 0x1p-100F;
  const int64_t depth = p.matrix.layout.depth;
  Vector poison = splat(0);
  for (int64_t row = first; row < end; ++row) {
    const int64_t line = row * rows.terms;
    for (int64_t start = 0, group = 0; start < rows.length; start += rows.group, ++group) {
      alignas(64) float x[32];
      Vector peak = splat(least_peak);
      for (int64_t at = 0; at < rows.group; at += lanes) {
        const int64_t count = std::min(lanes, depth - start - at);
        const Vector value =
            count > 0 ? load_some(p.a + row * depth + start + at, count) : splat(0);
        store(value, x + at);
        peak = hn::Max(peak, hn::Abs(value));
        poison = hn::MulAdd(value, splat(0), poison);
      }
      float scale = hn::GetLane(hn::MaxOfLanes(floats, peak)) / 127;
      for (int term = 0; term < rows.terms; ++term, scale /= 254) {
        rows.groups(line + term)[group] =
            round_group(x, rows.group, scale, rows.levels(line + term) + start);
      }
    }
    if (p.matrix.layout.format == WeightFormat::int4) {
      even_levels_first(rows.levels(line), rows.terms * rows.length);
    }
  }
  return hn::AllTrue(floats, poison == splat(0));
}

}  // namespace
}  // namespace forerun::kernels::HWY_NAMESPACE::compressed
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace forerun::kernels {

bool round_rows(const CompressedProduct& product, const ByteRows& rows, int64_t first,
                int64_t end) {
  return FORERUN_DISPATCH(compressed::round_rows)(product, rows, first, end);
}

void multiply_integers(const CompressedProduct& product, const ByteRows& rows, PanelRange range) {
  FORERUN_DISPATCH(compressed::multiply_integers)(product, rows, range);
}

}  // namespace forerun::kernels
#endif
