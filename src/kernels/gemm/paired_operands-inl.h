// What products in pairs must know of their rows and columns: sizes, and the sums of a0 a1 and b0
// b1.

#if defined(FORERUN_KERNELS_PAIRED_OPERANDS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FORERUN_KERNELS_PAIRED_OPERANDS_INL_H
#undef FORERUN_KERNELS_PAIRED_OPERANDS_INL_H
#else
#define FORERUN_KERNELS_PAIRED_OPERANDS_INL_H
#endif

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/sizes.h"
#include "kernels/gemm/panel.h"
#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE::paired {

// A chunk of the depth has so many parts of one length, which is a vector in all but the last. The
// first two pair up lane by lane. The others, like what the last leaves over, are plain terms.
constexpr int parts = HWY_TARGET <= HWY_AVX3 ? 3 : 4;
constexpr int64_t chunk = parts * lanes, longest_stretch = HWY_TARGET <= HWY_AVX3 ? 384 : 256;

// Calls `visit` with the start of each chunk and the length of its parts.
HWY_INLINE void for_each_chunk(int64_t depth, const auto& visit) {
  int64_t k = 0;
  for (; k + chunk <= depth; k += chunk) visit(k, lanes);
  if (k + parts <= depth) visit(k, (depth - k) / parts);
}

HWY_INLINE float pairs_in(int64_t depth) {
  const int64_t whole = depth / parts;
  return static_cast<float>(whole);
}

HWY_INLINE float total(Vector sums) { return hn::GetLane(hn::SumOfLanes(floats, sums)); }

// The power of two that is nearest to the `root`th root of a positive number.
HWY_INLINE float near_root(float x, int root) {
  constexpr int32_t one = std::bit_cast<int32_t>(1.0F), half_exponent = 1 << 22;
  return std::bit_cast<float>(((std::bit_cast<int32_t>(x) - one) / root + one + half_exponent) &
                              0x7f800000);
}

// Counts in each lane the numbers whose magnitude is above `least`.
class Sizeable {
 public:
  HWY_INLINE Sizeable() : counts_(hn::Zero(words)) {}

  HWY_INLINE void add(Vector x, Vector least) {
    const auto is_above = hn::BitCast(words, hn::Abs(x)) > hn::BitCast(words, least);
#if HWY_TARGET <= HWY_AVX3
    counts_.raw =
        _mm512_mask_add_epi32(counts_.raw, is_above.raw, counts_.raw, _mm512_set1_epi32(1));
#else
    counts_ -= hn::VecFromMask(words, is_above);
#endif
  }
  HWY_INLINE Vector counts() const { return hn::ConvertTo(floats, counts_); }

 private:
  static constexpr hn::RebindToSigned<Floats> words{};
  hn::Vec<decltype(words)> counts_;
};

// The error grows with a0 a1 and with b0 b1, and is least where those are alike. So the size of
// some numbers is the root of the usual product of a pair.
//
// Gives whether each column is within some four times of `size`, and writes their sums of -b0 b1.
template <int Vectors>
HWY_INLINE bool survey_columns(const PanelProduct& p, float size, float* corrections) {
  constexpr int64_t width = Vectors * lanes;
  const Vector least = splat(size / 4);
  Vector sums[Vectors], energies[Vectors];
  Sizeable sizeable[Vectors];
#pragma GCC unroll 4
  for (int v = 0; v < Vectors; ++v) sums[v] = energies[v] = splat(0);
  for_each_chunk(
      p.depth, [&](int64_t k, int64_t part) HWY_ATTR __attribute__((always_inline)) {
        for (const float *b = p.b + k * width, *const end = b + part * width; b < end; b += width) {
#pragma GCC unroll 4
          for (int v = 0; v < Vectors; ++v) {
            const Vector b0 = load(b + v * lanes), b1 = load(b + part * width + v * lanes);
            const Vector product = b0 * b1;
            sums[v] -= product;
            energies[v] = hn::MulAdd(product, product, energies[v]);
            sizeable[v].add(b0, least);
            sizeable[v].add(b1, least);
          }
        }
      });
  const float pairs = pairs_in(p.depth);
  const float most = 16 * size * size;
  bool fits = true;
#pragma GCC unroll 4
  for (int v = 0; v < Vectors; ++v) {
    store(sums[v], corrections + v * lanes);
    const auto is_small = energies[v] < splat(most * most * pairs);
    const auto is_large = sizeable[v].counts() > splat(pairs / 2);
    const auto is_column = hn::FirstN(floats, std::min(lanes, p.columns - v * lanes));
    fits = fits && hn::AllFalse(floats, hn::AndNot(hn::And(is_small, is_large), is_column));
  }
  return fits;
}

// One stretch of a block of rows: those that can pair, scaled, and a list of the others.
struct ScaledRows {
  // An odd number of cache lines, so that rows fall into different sets.
  static constexpr int64_t pitch = longest_stretch + 16;
  // The chunks of so many rows take turns. With AVX2 the tiles then read one stream, 5% faster.
  static constexpr int woven = HWY_TARGET <= HWY_AVX3 ? 1 : 4;
  static constexpr int64_t row_step = woven > 1 ? chunk : pitch;

  // Where a row starts, and where its terms are from there.
  int64_t start(int64_t row) const { return (row - row % woven) * span_ + row % woven * chunk; }
  static int64_t place(int64_t k) { return (k - k % chunk) * woven + k % chunk; }

  // The segments of `p` lie end to end in B.
  void pack(const PanelProduct& p, int64_t rows, float size) {
    const int64_t depth = p.depth * std::ssize(p.segments);
    const bool is_gathered = p.segments.size() > 1;
    const auto source = [&](int64_t row) {
      return is_gathered ? gathered(row) : p.a + p.segments[0].a + p.a_rows[row];
    };
    if (is_gathered) gather(p, rows);
    count = others = 0;
    span_ = woven > 1 ? round_up(depth, chunk) : pitch;
    // A few rows are measured together, as each ends in a long chain of steps.
    constexpr int64_t together = 8;
    for (int64_t first = 0; first < rows; first += together) {
      const int64_t end = std::min(rows, first + together);
      float sizes[together];
      for (int64_t row = first; row < end; ++row) sizes[row - first] = size_of(source(row), depth);
      for (int64_t row = first; row < end; ++row) {
        const float scale = sizes[row - first] / size;
        const float* const upcoming = source(std::min(row + together, rows - 1));
        if (scale > 1e-6F && scale < 1e12F && add(source(row), depth, scale, size, upcoming)) {
          results[count++] = p.c_rows[row];
        } else {
          other_a[others] = p.a_rows[row];
          other_c[others++] = p.c_rows[row];
        }
      }
    }
  }

  HWY_ALIGN float data[(block_rows + woven - 1) * pitch];
  float corrections[block_rows], scales[block_rows];
  int64_t results[block_rows], other_a[block_rows], other_c[block_rows];
  int64_t count, others;

 private:
  // Far enough on that `add` writes only over what it has read.
  float* gathered(int64_t row) { return data + (row + woven - 1) * pitch; }

  HWY_INLINE void gather(const PanelProduct& p, int64_t rows) {
    for (int64_t row = 0; row < rows; ++row) {
      float* to = gathered(row);
      for (const Segment& segment : p.segments) {
        const float* const from = p.a + segment.a + p.a_rows[row];
        for (int64_t k = 0; k < p.depth; k += lanes)
          store(load_some(from + k, std::min(lanes, p.depth - k)), to + k);
        to += p.depth;
      }
    }
  }

  // It is 0 where the pairs are all zero or not all finite.
  static HWY_INLINE float size_of(const float* x, int64_t depth) {
    Vector energies = splat(0);
    for_each_chunk(
        depth, [&](int64_t k, int64_t part) HWY_ATTR __attribute__((always_inline)) {
          const Vector product = load_some(x + k, part) * load_some(x + k + part, part);
          energies = hn::MulAdd(product, product, energies);
        });
    const float energy = total(energies) / pairs_in(depth);
    return energy > 1e-30F && energy < 1e30F ? near_root(energy, 4) : 0;
  }

  HWY_INLINE bool add(const float* x, int64_t depth, float scale, float size,
                      const float* upcoming) {
    const Vector gain = splat(1 / scale), least = splat(size / 2);
    Vector sums = splat(0), squares = splat(0);
    Sizeable sizeable;
    float* const to = data + start(count);
    const auto scaled = [&](int64_t at, int64_t length) HWY_ATTR __attribute__((always_inline)) {
      const Vector value = load_some(x + at, length) * gain;
      __builtin_prefetch(upcoming + at);
      squares = hn::MulAdd(value, value, squares);
      return value;
    };
    for_each_chunk(
        depth, [&](int64_t k, int64_t part) HWY_ATTR __attribute__((always_inline)) {
          Vector values[parts];
#pragma GCC unroll 4
          for (int i = 0; i < parts; ++i) values[i] = scaled(k + i * part, part);
#pragma GCC unroll 4
          for (int i = 0; i < parts; ++i) store_some(values[i], to + k * woven + i * part, part);
          sums = hn::NegMulAdd(values[0], values[1], sums);
          sizeable.add(values[0], least);
          sizeable.add(values[1], least);
        });
    if (const int64_t rest = depth % parts; rest > 0)
      store_some(scaled(depth - rest, rest), to + place(depth - rest), rest);
    corrections[count] = total(sums);
    scales[count] = scale;
    // An eighth must be of about that size, and none so large that scaling could make it overflow.
    return 4 * total(sizeable.counts()) >= pairs_in(depth) &&
           hn::AllTrue(floats, squares < splat(1e20F));
  }

  int64_t span_;
};

}  // namespace forerun::kernels::HWY_NAMESPACE::paired
HWY_AFTER_NAMESPACE();

#endif
