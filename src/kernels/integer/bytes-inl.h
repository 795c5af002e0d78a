// The vector operations that the integer kernels share: products of bytes, widening and narrowing.

#if defined(FORERUN_KERNELS_INTEGER_BYTES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FORERUN_KERNELS_INTEGER_BYTES_INL_H
#undef FORERUN_KERNELS_INTEGER_BYTES_INL_H
#else
#define FORERUN_KERNELS_INTEGER_BYTES_INL_H
#endif

#include "kernels/integer/features.h"
#include "kernels/integer/levels.h"
#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE {

inline constexpr hn::Repartition<uint8_t, Floats> bytes;
inline constexpr hn::Repartition<int16_t, Floats> shorts;
inline constexpr hn::Repartition<int32_t, Floats> words;
using Bytes = hn::Vec<decltype(bytes)>;
using Shorts = hn::Vec<decltype(shorts)>;
using Words = hn::Vec<decltype(words)>;
inline constexpr int64_t vector_bytes = 4 * lanes;

// What a vector of bytes widens to.
template <class V>
struct Four {
  V at[4];
};

template <class V>
HWY_INLINE Four<V> four_times(V value) {
  return {{value, value, value, value}};
}

// Adds, to each 32-bit lane of `sums`, the two products of that lane's halves. The sums are
// integers, whatever the type of their vector.
template <class V>
HWY_INLINE V add_pairs(V sums, Shorts a, Shorts b) {
#if HWY_ARCH_X86
  // In assembly, or g++ would move the sums from register to register, and spill them.
  Words unused = hn::Zero(words);
  const Words products = hn::ReorderWidenMulAccumulate(words, a, b, hn::Zero(words), unused);
#if HWY_TARGET <= HWY_AVX2
  asm("vpaddd %1, %0, %0" : "+v"(sums.raw) : "v"(products.raw));
#else
  asm("paddd %1, %0" : "+x"(sums.raw) : "x"(products.raw));
#endif
  return sums;
#else
  const int32x4_t low = vmull_s16(vget_low_s16(a.raw), vget_low_s16(b.raw));
  const Words products(vpaddq_s32(low, vmull_high_s16(a.raw, b.raw)));
  return hn::BitCast(hn::DFromV<V>(), hn::BitCast(words, sums) + products);
#endif
}

// In each 16-bit lane, the sum of the two products of its unsigned and its signed bytes. It must
// not pass the range of that lane, and ARM takes only unsigned bytes under 128.
HWY_INLINE Shorts multiply_pairs(Words plain, Words with_sign) {
#if HWY_TARGET <= HWY_AVX3
  return {_mm512_maddubs_epi16(plain.raw, with_sign.raw)};
#elif HWY_TARGET == HWY_AVX2
  return {_mm256_maddubs_epi16(plain.raw, with_sign.raw)};
#elif HWY_ARCH_X86
  return {_mm_maddubs_epi16(plain.raw, with_sign.raw)};
#else
  const int8x16_t a = vreinterpretq_s8_s32(plain.raw), b = vreinterpretq_s8_s32(with_sign.raw);
  return Shorts(vpaddq_s16(vmull_s8(vget_low_s8(a), vget_low_s8(b)), vmull_high_s8(a, b)));
#endif
}

// The next four add, to each 32-bit lane of `sums`, the four products of that lane's levels and
// signed weights, exactly.

// On x86, for weights whose pairs sum to at most 128 in magnitude.
struct PairDot {
  using Factor = Words;
  static HWY_INLINE Factor levels(Words quads) { return quads; }
  static HWY_INLINE Factor weights(Words quads) { return quads; }
  static HWY_INLINE Words add(Words sums, Factor x, Factor w) {
    return add_pairs(sums, multiply_pairs(x, w), hn::Set(shorts, 1));
  }
};

// On x86, with signed steps for levels, whose pairs sum to at most 128 in magnitude. It takes each
// weight as 128 more than it is.
struct CenteredDot : PairDot {
  static HWY_INLINE Factor weights(Words quads) {
    return quads ^ hn::BitCast(words, hn::Set(bytes, 0x80));
  }
  static HWY_INLINE Words add(Words sums, Factor x, Factor w) { return PairDot::add(sums, w, x); }
};

// By way of 16 bits, for the even bytes and the odd ones.
struct WideningDot {
  struct Factor {
    Shorts even, odd;
  };
  static HWY_INLINE Factor levels(Words quads) {
    const auto pairs = hn::BitCast(hn::RebindToUnsigned<decltype(shorts)>(), quads);
    return {hn::BitCast(shorts, pairs) & hn::Set(shorts, 255),
            hn::BitCast(shorts, hn::ShiftRight<8>(pairs))};
  }
  static HWY_INLINE Factor weights(Words quads) {
    const Shorts pairs = hn::BitCast(shorts, quads);
    return {hn::ShiftRight<8>(hn::ShiftLeft<8>(pairs)), hn::ShiftRight<8>(pairs)};
  }
  static HWY_INLINE Words add(Words sums, const Factor& x, const Factor& w) {
#if HWY_ARCH_X86
    return add_pairs(add_pairs(sums, x.even, w.even), x.odd, w.odd);
#else
    return Words(vpadalq_s16(vpadalq_s16(sums.raw, (x.even * w.even).raw), (x.odd * w.odd).raw));
#endif
  }
};

// In one instruction. It is assembly since g++ 12 spills around the intrinsic, and since that keeps
// the rest of the code within the target's own instructions.
struct NativeDot {
  using Factor = Words;
  static HWY_INLINE Factor levels(Words quads) {
    return HWY_ARCH_X86 ? quads : quads ^ hn::BitCast(words, hn::Set(bytes, 0x80));
  }
  static HWY_INLINE Factor weights(Words quads) { return quads; }
  static HWY_INLINE Words add(Words sums, Factor x, Factor w) {
#if HWY_TARGET <= HWY_AVX3
    asm("vpdpbusd %2, %1, %0" : "+v"(sums.raw) : "v"(x.raw), "v"(w.raw));
#elif HWY_ARCH_X86
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums.raw) : "x"(x.raw), "x"(w.raw));
#else
    asm(".arch armv8.2-a+dotprod\n sdot %0.4s, %1.16b, %2.16b"
        : "+w"(sums.raw)
        : "w"(x.raw), "w"(w.raw));
#endif
    return sums;
  }
};

// Calls `body` with the best that takes any weights.
template <class Body>
HWY_INLINE auto with_dot(const Body& body) {
  if constexpr (HWY_TARGET != HWY_SSE4) {
    if (integer_features().dot) return body(NativeDot());
  }
  return body(WideningDot());
}

// Calls body(offset, count) for each vector of bytes.
template <class Body>
HWY_INLINE void for_bytes(int64_t count, const Body& body) {
  int64_t at = 0;
  for (; at + vector_bytes <= count; at += vector_bytes) body(at, vector_bytes);
  if (at < count) body(at, count - at);
}

HWY_INLINE Words load_quads(const void* from) {
  return hn::BitCast(words, hn::LoadU(bytes, static_cast<const uint8_t*>(from)));
}

HWY_INLINE Words repeat_quad(const void* from) {
  int32_t quad = 0;
  std::memcpy(&quad, from, sizeof quad);
  return hn::Set(words, quad);
}

// Byte i of each operand, side by side in one lane. This is "block order": lane l of result j, in
// each 16-byte block, comes from byte 4 j + l of that block.
HWY_INLINE Four<Words> interleave(Bytes a, Bytes b, Bytes c, Bytes d) {
  const Shorts ab_low = hn::BitCast(shorts, hn::InterleaveLower(bytes, a, b));
  const Shorts ab_high = hn::BitCast(shorts, hn::InterleaveUpper(bytes, a, b));
  const Shorts cd_low = hn::BitCast(shorts, hn::InterleaveLower(bytes, c, d));
  const Shorts cd_high = hn::BitCast(shorts, hn::InterleaveUpper(bytes, c, d));
  return {{hn::BitCast(words, hn::InterleaveLower(shorts, ab_low, cd_low)),
           hn::BitCast(words, hn::InterleaveUpper(shorts, ab_low, cd_low)),
           hn::BitCast(words, hn::InterleaveLower(shorts, ab_high, cd_high)),
           hn::BitCast(words, hn::InterleaveUpper(shorts, ab_high, cd_high))}};
}

// The same numbers in their natural order, one vector after the other.
HWY_INLINE Four<Vector> out_of_block_order(const Four<Vector>& blocks) {
#if HWY_TARGET <= HWY_AVX3
  // Twice takes the even blocks of two vectors, and the odd ones.
  const auto deal = [](const Four<Vector>& from) HWY_ATTR -> Four<Vector> {
    const auto& [a, b, c, d] = from.at;
    return {{{_mm512_maskz_shuffle_f32x4(0xffff, a.raw, b.raw, 0x88)},
             {_mm512_maskz_shuffle_f32x4(0xffff, c.raw, d.raw, 0x88)},
             {_mm512_maskz_shuffle_f32x4(0xffff, a.raw, b.raw, 0xdd)},
             {_mm512_maskz_shuffle_f32x4(0xffff, c.raw, d.raw, 0xdd)}}};
  };
  return deal(deal(blocks));
#elif HWY_TARGET == HWY_AVX2
  const auto& [a, b, c, d] = blocks.at;
  return {{hn::ConcatLowerLower(floats, b, a), hn::ConcatLowerLower(floats, d, c),
           hn::ConcatUpperUpper(floats, b, a), hn::ConcatUpperUpper(floats, d, c)}};
#else
  return blocks;
#endif
}

// Ties go to even. The magnitude must be below 2^31, unless it is negative.
HWY_INLINE Words nearest(Vector x) {
#if HWY_TARGET <= HWY_AVX3
  return {_mm512_maskz_cvtps_epi32(0xffff, x.raw)};
#elif HWY_TARGET == HWY_AVX2
  return {_mm256_cvtps_epi32(x.raw)};
#elif HWY_ARCH_X86
  return {_mm_cvtps_epi32(x.raw)};
#else
  return hn::NearestInt(x);
#endif
}

// `Rounding::late_numbers` on vectors, each of which lies `stride` after the one before.
struct LateRounder {
  static HWY_INLINE LateRounder at(const float* numbers, int64_t stride) {
    return {load(numbers), load(numbers + stride), load(numbers + 2 * stride),
            load_quads(numbers + 3 * stride)};
  }
  // The levels of real results.
  HWY_INLINE Words operator()(Vector x) const {
    return nearest(hn::Min(hn::Max(x * gain, lowest), highest)) + zero;
  }

  Vector gain, lowest, highest;
  Words zero;
};

// A `FixedSum` on vectors.
class FixedAdder {
 public:
  HWY_INLINE explicit FixedAdder(const FixedSum& sum)
      : a_gain_(hn::Set(words, sum.a_gain)),
        b_gain_(hn::Set(words, sum.b_gain)),
        offset_(hn::Set(words, sum.offset)),
        shift_(sum.shift) {}

  HWY_INLINE Words operator()(Words a, Words b) const {
    return hn::ShiftRightSame(a * a_gain_ + b * b_gain_ + offset_, shift_);
  }

 private:
  Words a_gain_, b_gain_, offset_;
  int shift_;
};

// These two narrow with saturation, and join their operands in each 16-byte block.
#if HWY_TARGET <= HWY_AVX3
HWY_INLINE Shorts pack(Words a, Words b) { return {_mm512_packs_epi32(a.raw, b.raw)}; }
HWY_INLINE Bytes pack(Shorts a, Shorts b) { return {_mm512_packus_epi16(a.raw, b.raw)}; }
#elif HWY_TARGET == HWY_AVX2
HWY_INLINE Shorts pack(Words a, Words b) { return {_mm256_packs_epi32(a.raw, b.raw)}; }
HWY_INLINE Bytes pack(Shorts a, Shorts b) { return {_mm256_packus_epi16(a.raw, b.raw)}; }
#elif HWY_ARCH_X86
HWY_INLINE Shorts pack(Words a, Words b) { return {_mm_packs_epi32(a.raw, b.raw)}; }
HWY_INLINE Bytes pack(Shorts a, Shorts b) { return {_mm_packus_epi16(a.raw, b.raw)}; }
#else
HWY_INLINE Shorts pack(Words a, Words b) {
  return Shorts(vqmovn_high_s32(vqmovn_s32(a.raw), b.raw));
}
HWY_INLINE Bytes pack(Shorts a, Shorts b) {
  return Bytes(vqmovun_high_s16(vqmovun_s16(a.raw), b.raw));
}
#endif

// Turns whole steps from zero into the bytes of a result.
class Narrowing {
 public:
  HWY_INLINE Narrowing(const ResultQuantParams& levels, uint8_t flip)
      : zero_(hn::Set(shorts, levels.zero)),
        lowest_(hn::Set(bytes, levels.lowest)),
        highest_(hn::Set(bytes, levels.highest)),
        flip_(hn::Set(bytes, flip)),
        whole_(levels.zero == 0 && levels.lowest == 0 && levels.highest == 255 && flip == 0) {}

  HWY_INLINE Bytes from_block_order(const Four<Words>& steps) const {
    const Shorts low = pack(steps.at[0], steps.at[1]), high = pack(steps.at[2], steps.at[3]);
    if (HWY_LIKELY(whole_)) return pack(low, high);
    const Bytes levels = pack(hn::SaturatedAdd(low, zero_), hn::SaturatedAdd(high, zero_));
    return hn::Min(hn::Max(levels, lowest_), highest_) ^ flip_;
  }

  // The lanes of the four, one vector after the other.
  HWY_INLINE Bytes in_order(const Four<Words>& steps) const {
    const Bytes blocks = from_block_order(steps);
    if constexpr (lanes == 4) return blocks;
    alignas(64) static constexpr int32_t of_4_blocks[] = {0, 4, 8,  12, 1, 5, 9,  13,
                                                          2, 6, 10, 14, 3, 7, 11, 15};
    alignas(64) static constexpr int32_t of_2_blocks[16] = {0, 4, 1, 5, 2, 6, 3, 7};
    const auto order = hn::SetTableIndices(words, lanes == 16 ? of_4_blocks : of_2_blocks);
    return hn::BitCast(bytes, hn::TableLookupLanes(hn::BitCast(words, blocks), order));
  }

 private:
  Shorts zero_;
  Bytes lowest_, highest_, flip_;
  bool whole_;  // Whether saturation is all that it takes, as after a ReLU.
};

}  // namespace forerun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
