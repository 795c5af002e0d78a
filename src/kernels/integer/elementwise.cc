#include "kernels/integer/elementwise.h"

#include <algorithm>
#include <cmath>

#define HWY_TARGET_INCLUDE "kernels/integer/elementwise.cc"
#include <hwy/foreach_target.h>

#include "kernels/integer/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE {

// level - zero, in block order. A level under the top byte of 2^23 is the float 2^23 + level.
HWY_INLINE Four<Vector> centered(Bytes levels, uint8_t zero) {
  const Four<Words> bits =
      interleave(levels, hn::Zero(bytes), hn::Zero(bytes), hn::Set(bytes, 0x4b));
  const Vector origin = splat(0x1p23F + static_cast<float>(zero));
  Four<Vector> result = four_times(splat(0));
#pragma GCC unroll 4
  for (int v = 0; v < 4; ++v) result.at[v] = hn::BitCast(floats, bits.at[v]) - origin;
  return result;
}

// `combine` makes whole steps, in block order, of two vectors of levels.
template <class Combine>
HWY_INLINE void for_pairs(const IntegerPair& given, const uint8_t* a, const uint8_t* b, uint8_t* y,
                          int64_t count, const Combine& combine) {
  const IntegerPair pair = given;
  const Narrowing narrowing(pair.result, pair.result_flip);
  for_bytes(
      count, [&](int64_t at, int64_t part) __attribute__((always_inline)) HWY_ATTR {
        const auto read = [&](const IntegerPair::Operand& operand, const uint8_t* from) HWY_ATTR {
          const Bytes stored =
              operand.varies ? load_first(bytes, from + at, part) : hn::Set(bytes, *from);
          return stored ^ hn::Set(bytes, operand.flip);
        };
        const Four<Words> steps = combine(read(pair.a, a), read(pair.b, b));
        store_first(narrowing.from_block_order(steps), bytes, y + at, part);
      });
}

template <bool Multiplies>
void combine_floats(const IntegerPair& pair, const uint8_t* a, const uint8_t* b, uint8_t* y,
                    int64_t count) {
  const QuantParams first = pair.a.levels, second = pair.b.levels;
  const Vector a_gain =
      splat((Multiplies ? first.scale * second.scale : first.scale) / pair.result.scale);
  const Vector b_gain = splat(second.scale / pair.result.scale);
  for_pairs(pair, a, b, y, count, [&](Bytes left, Bytes right) HWY_ATTR {
    const Four<Vector> p = centered(left, first.zero), q = centered(right, second.zero);
    Four<Words> steps = four_times(hn::Zero(words));
#pragma GCC unroll 4
    for (int v = 0; v < 4; ++v) {
      const Vector exact =
          Multiplies ? p.at[v] * q.at[v] * a_gain : hn::MulAdd(p.at[v], a_gain, q.at[v] * b_gain);
      steps.at[v] = nearest(hn::Min(exact, splat(255)));
    }
    return steps;
  });
}

void add_fixed(const IntegerPair& pair, const uint8_t* a, const uint8_t* b, uint8_t* y,
               int64_t count) {
  const FixedAdder add(*pair.fixed);
  const Bytes none = hn::Zero(bytes);
  for_pairs(pair, a, b, y, count, [&](Bytes left, Bytes right) HWY_ATTR {
    Four<Words> steps = interleave(left, none, none, none);
    const Four<Words> other = interleave(right, none, none, none);
#pragma GCC unroll 4
    for (int v = 0; v < 4; ++v) steps.at[v] = add(steps.at[v], other.at[v]);
    return steps;
  });
}

void look_up(const ByteTable& table, const uint8_t* x, uint8_t* y, int64_t count) {
  const auto each = [&](const auto& find) HWY_ATTR {
    for_bytes(count, [&](int64_t at, int64_t part) HWY_ATTR {
      store_first(find(load_first(bytes, x + at, part)), bytes, y + at, part);
    });
  };
#if HWY_TARGET <= HWY_AVX3
  if (integer_features().permutes_bytes) {
    Bytes quarters[4];
    for (int i = 0; i < 4; ++i) quarters[i] = hn::LoadU(bytes, &table[64 * i]);
    return each([&](Bytes index) HWY_ATTR {
      Bytes low = index, high = index;
      asm("vpermi2b %2, %1, %0" : "+v"(low.raw) : "v"(quarters[0].raw), "v"(quarters[1].raw));
      asm("vpermi2b %2, %1, %0" : "+v"(high.raw) : "v"(quarters[2].raw), "v"(quarters[3].raw));
      return hn::IfThenElse(hn::TestBit(index, hn::Set(bytes, 0x80)), high, low);
    });
  }
#endif
#if HWY_ARCH_X86
  // A shuffle reads 16 entries, and gives 0 for a negative index. So the changes from each 16 to
  // the next add up to the entry, in each half of the table.
  Bytes changes[16];
  for (int i = 0; i < 16; ++i) {
    changes[i] = hn::LoadDup128(bytes, &table[16 * i]);
    if (i % 8 != 0) changes[i] ^= hn::LoadDup128(bytes, &table[16 * i - 16]);
  }
  each([&](Bytes level) HWY_ATTR {
    Bytes low = hn::Zero(bytes), high = low, index = level & hn::Set(bytes, 0x7f);
    const auto is_low = index == level;
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i, index -= hn::Set(bytes, 16)) {
      low ^= hn::TableLookupBytesOr0(changes[i], index);
      high ^= hn::TableLookupBytesOr0(changes[8 + i], index);
    }
    return hn::IfThenElse(is_low, low, high);
  });
#else
  each([&](Bytes index) HWY_ATTR {
    Bytes found = hn::Zero(bytes);
#pragma GCC unroll 4
    for (int first = 0; first < 256; first += 64, index = index - hn::Set(bytes, 64)) {
      found = Bytes(vqtbx4q_u8(found.raw, vld1q_u8_x4(&table[first]), index.raw));
    }
    return found;
  });
#endif
}

// The taps of one output along an axis.
struct Taps {
  int64_t first = 0;  // The place in x of the first that is inside it.
  int64_t inside = 0;
  int64_t padded = 0;  // Those inside x or its padding.

  Taps(const WindowAxis& axis, int64_t output) {
    const int64_t start = output * axis.stride - axis.pad_before;
    const auto before = [&](int64_t place) {
      return std::clamp<int64_t>((place - start + axis.dilation - 1) / axis.dilation, 0, axis.taps);
    };
    first = start + before(0) * axis.dilation;
    inside = before(axis.input) - before(0);
    padded = before(axis.input + axis.pad_after);
  }
};

void average(const IntegerAverage& given, const uint8_t* x, uint8_t* y, int64_t begin,
             int64_t end) {
  const IntegerAverage pool = given;
  const WindowAxis &down = pool.window[1], &across = pool.window[2];
  const Bytes flip = hn::Set(bytes, pool.x_flip), none = hn::Zero(bytes);
  ResultQuantParams from_origin = pool.result;
  if (pool.tie_level >= 0) from_origin.zero = static_cast<uint8_t>(pool.tie_level);
  const Narrowing narrowing(from_origin, pool.result_flip);
  const Vector gain = splat(pool.x.scale / pool.result.scale);
  const Vector offset = splat(static_cast<float>(pool.result.zero - from_origin.zero));
  for (int64_t pixel = begin; pixel < end; ++pixel) {
    const int64_t line = pixel / across.output;
    const Taps rows(down, line % down.output), columns(across, pixel % across.output);
    const int64_t inside = rows.inside * columns.inside;
    const int64_t count = pool.counts_padding ? rows.padded * columns.padded : inside;
    const Vector divisor = splat(static_cast<float>(std::max<int64_t>(count, 1)));
    const int64_t corner =
        (line / down.output * down.input + rows.first) * across.input + columns.first;
    // Whole vectors may be read up to the end of the image.
    const int64_t last_whole =
        (line / down.output + 1) * pool.window.input_pixels() * pool.channels - vector_bytes;
    for_bytes(pool.channels, [&](int64_t at, int64_t part) HWY_ATTR {
      const Words start = hn::Set(words, static_cast<int32_t>(-inside * pool.x.zero));
      Four<Words> sums = four_times(start);
      for (int64_t row = 0; row < rows.inside; ++row) {
        int64_t from = (corner + row * down.dilation * across.input) * pool.channels + at;
        for (int64_t i = 0; i < columns.inside; ++i, from += across.dilation * pool.channels) {
          const Bytes stored = HWY_LIKELY(from <= last_whole) ? hn::LoadU(bytes, x + from)
                                                              : load_first(bytes, x + from, part);
          const Four<Words> levels = interleave(stored ^ flip, none, none, none);
#pragma GCC unroll 4
          for (int v = 0; v < 4; ++v) sums.at[v] = sums.at[v] + levels.at[v];
        }
      }
#pragma GCC unroll 4
      for (Words& sum : sums.at) {
        Vector steps = hn::MulAdd(hn::ConvertTo(floats, sum) / divisor, gain, offset);
        if (pool.tie_level >= 0) steps = hn::Trunc(steps + hn::CopySignToAbs(splat(0.5F), steps));
        sum = nearest(hn::Min(hn::Max(steps, splat(-256)), splat(256)));
      }
      store_first(narrowing.from_block_order(sums), bytes, y + pixel * pool.channels + at, part);
    });
  }
}

// The floats that make one vector of bytes, with zeros past the count.
HWY_INLINE Four<Vector> load_four(const float* x, int64_t count) {
  Four<Vector> result = four_times(splat(0));
#pragma GCC unroll 4
  for (int v = 0; v < 4; ++v) {
    const int64_t rest = count - v * lanes;
    result.at[v] = rest >= lanes ? load(x + v * lanes)
                   : rest > 0    ? load_first(x + v * lanes, rest)
                                 : splat(0);
  }
  return result;
}

Extremes extremes_of(const float* x, int64_t count) {
  Vector least = splat(0), greatest = splat(0);
  for_bytes(count, [&](int64_t at, int64_t part) HWY_ATTR {
    const auto [a, b, c, d] = load_four(x + at, part).at;
    least = hn::Min(hn::Min(hn::Min(a, b), hn::Min(c, d)), least);
    greatest = hn::Max(hn::Max(hn::Max(a, b), hn::Max(c, d)), greatest);
  });
  return {hn::GetLane(hn::MinOfLanes(floats, least)),
          hn::GetLane(hn::MaxOfLanes(floats, greatest))};
}

void to_levels(const float* x, const DynamicQuantParams& levels, uint8_t* y, int64_t count) {
  const Narrowing narrowing({levels}, 0);
  const Vector gain = splat(levels.gain);
  for_bytes(count, [&](int64_t at, int64_t part) HWY_ATTR {
    const Four<Vector> numbers = load_four(x + at, part);
    Four<Words> rounded = four_times(hn::Zero(words));
#pragma GCC unroll 4
    for (int v = 0; v < 4; ++v) rounded.at[v] = nearest(numbers.at[v] * gain);
    store_first(narrowing.in_order(rounded), bytes, y + at, part);
  });
}

}  // namespace forerun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace forerun::kernels {

void IntegerPair::operator()(const uint8_t* a, const uint8_t* b, uint8_t* y, int64_t count) const {
  const auto kernel = multiplies ? FORERUN_DISPATCH(combine_floats<true>)
                      : fixed    ? FORERUN_DISPATCH(add_fixed)
                                 : FORERUN_DISPATCH(combine_floats<false>);
  kernel(*this, a, b, y, count);
}

void look_up(const ByteTable& table, const uint8_t* x, uint8_t* y, int64_t count) {
  FORERUN_DISPATCH(look_up)(table, x, y, count);
}

void IntegerAverage::operator()(const uint8_t* x, uint8_t* y, int64_t begin, int64_t end) const {
  FORERUN_DISPATCH(average)(*this, x, y, begin, end);
}

// The order of operations is XNNPACK's, so that ties fall the same way.
DynamicQuantParams Extremes::levels() const {
  constexpr float negligible = 1e-35F;
  const float reach = greatest / 2 - least / 2;
  if (!std::isfinite(reach)) return {{reach}};
  if (reach < negligible) return {};
  const float gain = 127.5F / reach, low = least * gain, high = greatest * gain;
  const float signed_zero = (low - 128) + (high + 127) > 0 ? -128 - low : 127 - high;
  return {{1 / gain, static_cast<uint8_t>(std::lrint(signed_zero) + 128)}, gain};
}

Extremes extremes_of(const float* x, int64_t count) {
  return FORERUN_DISPATCH(extremes_of)(x, count);
}

void to_levels(const float* x, const DynamicQuantParams& levels, uint8_t* y, int64_t count) {
  FORERUN_DISPATCH(to_levels)(x, levels, y, count);
}

}  // namespace forerun::kernels
#endif
