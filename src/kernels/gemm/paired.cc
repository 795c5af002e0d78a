// For AVX2 alone, as the tile gains only while it fits the L1 cache and its steps are in this
// order.
#include "kernels/gemm/paired.h"

#include <algorithm>
#include <cmath>

#include "core/sizes.h"
#include "kernels/gemm/designed_weights.h"
#include "platform/processor.h"

#define HWY_TARGET_INCLUDE "kernels/gemm/paired.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

#if HWY_TARGET == HWY_AVX2
HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE::paired {
namespace {

// A chunk of the depth is four vectors. The first two pair up lane by lane, and the others, like
// what is left after the last whole chunk, are plain terms.
constexpr int64_t chunk = 4 * lanes, width = 2 * lanes, longest_stretch = 256;
constexpr int tile_rows = 4;

HWY_INLINE float total(Vector sums) { return hn::GetLane(hn::SumOfLanes(floats, sums)); }

// Sums over the pairs in each lane. The error grows with a0 a1 and with b0 b1, and is least where
// those are alike. So the size of some numbers is the root of the usual product of a pair.
class PairSums {
 public:
  HWY_INLINE explicit PairSums(float least = 0)
      : correction(splat(0)), energy(splat(0)), least_(splat(least)), sizeable_(hn::Zero(counts)) {}

  HWY_INLINE void add(Vector x0, Vector x1) {
    const Vector product = x0 * x1;
    correction -= product;
    energy = hn::MulAdd(product, product, energy);
    for (const Vector x : {x0, x1}) {
      const auto magnitude = hn::BitCast(counts, hn::Abs(x));
      sizeable_ -= hn::VecFromMask(counts, magnitude > hn::BitCast(counts, least_));
    }
  }

  // How many of the numbers are larger than `least`.
  HWY_INLINE Vector sizeable() const { return hn::ConvertTo(floats, sizeable_); }

  static float size(float energy, int64_t pairs) {
    return std::sqrt(std::sqrt(energy / static_cast<float>(pairs)));
  }

  Vector correction, energy;

 private:
  static constexpr hn::RebindToSigned<Floats> counts{};
  Vector least_;
  hn::Vec<decltype(counts)> sizeable_;
};

HWY_INLINE void sum_columns(const float* b, int64_t depth, PairSums (&sums)[2]) {
  for (int64_t chunks = depth / chunk; chunks > 0; --chunks, b += 3 * lanes * width) {
    for (const float* const end = b + lanes * width; b < end; b += width) {
      sums[0].add(load(b), load(b + lanes * width));
      sums[1].add(load(b + lanes), load(b + lanes * width + lanes));
    }
  }
}

// That of the median column, or 0 where the weights are not to be paired.
float size_of_weights(const float* b, int64_t depth) {
  const std::span weights(b, depth * width);
  const auto is_whole = [](float weight) { return weight == std::floor(weight); };
  if (looks_designed(std::as_bytes(weights)) || std::ranges::all_of(weights, is_whole)) return 0;
  PairSums sums[2] = {PairSums(), PairSums()};
  sum_columns(b, depth, sums);
  float energies[width];
  for (int v = 0; v < 2; ++v)
    store(hn::IfThenZeroElse(hn::IsNaN(sums[v].energy), sums[v].energy), energies + v * lanes);
  std::nth_element(energies, energies + lanes, energies + width);
  const float size = PairSums::size(energies[lanes], depth / chunk * lanes);
  return size > 1e-6F && size < 1e6F ? size : 0;
}

// Whether each column is within some four times of that size. Writes their sums of -b0 b1.
HWY_INLINE bool survey_columns(const float* b, int64_t depth, float size, float* corrections) {
  const int64_t whole_chunks = depth / chunk;
  const auto pairs = static_cast<float>(whole_chunks * lanes);
  const float most = 16 * size * size;
  PairSums sums[2] = {PairSums(size / 4), PairSums(size / 4)};
  sum_columns(b, depth, sums);
  bool fits = true;
#pragma GCC unroll 2
  for (int v = 0; v < 2; ++v) {
    store(sums[v].correction, corrections + v * lanes);
    fits = fits &&
           hn::AllTrue(floats,
                       hn::And(sums[v].energy<splat(most * most * pairs), sums[v].sizeable()> splat(
                           pairs / 2)));
  }
  return fits;
}

// One stretch of the rows that can pair, scaled, as [tiles][chunks][rows of a tile][chunk].
struct ScaledRows {
  HWY_INLINE float* start(int64_t slot) {
    return data + slot / tile_rows * tile_rows * length + slot % tile_rows * chunk;
  }

  HWY_INLINE bool add(const float* x, int64_t depth, float size, const float* upcoming) {
    const int64_t whole = depth / chunk * chunk, pairs = whole / 4;
    PairSums raw;
    for (int64_t k = 0; k < whole; k += chunk) {
      for (const int64_t line : {0, 16}) __builtin_prefetch(upcoming + k + line);
      raw.add(load(x + k), load(x + k + lanes));
    }
    const float scale = PairSums::size(total(raw.energy), pairs) / size;
    if (!(scale > 1e-6F && scale < 1e9F)) return false;

    const Vector gain = splat(1 / scale);
    PairSums sums(size / 2);
    Vector squares = splat(0);
    float* to = start(count);
    for (int64_t k = 0; k < whole; k += chunk, to += tile_rows * chunk) {
      Vector scaled[4];
#pragma GCC unroll 4
      for (int v = 0; v < 4; ++v) store(scaled[v] = load(x + k + v * lanes) * gain, to + v * lanes);
      sums.add(scaled[0], scaled[1]);
      squares += hn::MulAdd(scaled[2], scaled[2], scaled[3] * scaled[3]);
    }
    for (int64_t k = whole; k < depth; k += lanes, to += lanes) {
      const Vector scaled = load_some(x + k, std::min(lanes, depth - k)) * gain;
      store(scaled, to);
      squares = hn::MulAdd(scaled, scaled, squares);
    }
    corrections[count] = total(sums.correction);
    scales[count] = scale;
    // An eighth must be of about that size, and none so large that scaling could make it overflow.
    return 4 * total(sums.sizeable()) >= static_cast<float>(pairs) &&
           hn::AllTrue(floats, squares < splat(1e30F));
  }

  void pack(const PanelProduct& p, int64_t rows, float size) {
    length = round_up(p.depth, chunk);
    count = others = 0;
    for (int64_t row = 0; row < rows; ++row) {
      if (size > 0 &&
          add(p.a + p.a_rows[row], p.depth, size, p.a + p.a_rows[std::min(row + 2, rows - 1)])) {
        results[count++] = p.c_rows[row];
      } else {
        other_a[others] = p.a_rows[row];
        other_c[others++] = p.c_rows[row];
      }
    }
    // The last tile repeats its last row.
    for (; count % tile_rows != 0; ++count) {
      for (int64_t at = 0; at < length * tile_rows; at += chunk * tile_rows)
        std::copy_n(start(count - 1) + at, chunk, start(count) + at);
      corrections[count] = corrections[count - 1];
      scales[count] = scales[count - 1];
      results[count] = results[count - 1];
    }
  }

  HWY_ALIGN float data[block_rows * longest_stretch];
  float corrections[block_rows], scales[block_rows];
  int64_t results[block_rows], other_a[block_rows], other_c[block_rows];
  int64_t length, count, others;
};

using Sums = Vector[tile_rows][2];

// These two hold the compiler to the order of the source, and each sum to its register.
HWY_INLINE Vector pinned(Vector x) {
  asm volatile("" : "+x"(x.raw));
  return x;
}
HWY_INLINE void accumulate(Vector a, Vector b, Vector& sum) {
  asm volatile("vfmadd231ps %2, %1, %0" : "+x"(sum.raw) : "x"(a.raw), "x"(b.raw));
}

HWY_INLINE void add_term(const float* a, const float* b, Sums& sums) {
  const Vector low = pinned(load(b)), high = pinned(load(b + lanes));
#pragma GCC unroll 4
  for (int r = 0; r < tile_rows; ++r) {
    const Vector x = splat(a[r * chunk]);
    accumulate(x, low, sums[r][0]);
    accumulate(x, high, sums[r][1]);
  }
}

HWY_INLINE void add_pair(const float* a, const float* b, Sums& sums) {
  const Vector b0[] = {pinned(load(b)), pinned(load(b + lanes))};
  const Vector b1[] = {pinned(load(b + lanes * width)), pinned(load(b + lanes * width + lanes))};
#pragma GCC unroll 4
  for (int r = 0; r < tile_rows; ++r) {
    const Vector a0 = splat(a[r * chunk]), a1 = splat(a[r * chunk + lanes]);
    const Vector factors[] = {pinned(a0 + b1[0]), pinned(a1 + b0[0]), pinned(a0 + b1[1]),
                              pinned(a1 + b0[1])};
    accumulate(factors[0], factors[1], sums[r][0]);
    accumulate(factors[2], factors[3], sums[r][1]);
  }
}

// `p` is aimed at one stretch of one whole panel.
template <bool HasResidual, bool Clamps>
HWY_NOINLINE void multiply_tiles(const PanelProduct& p, const ScaledRows& rows,
                                 const float* corrections) {
  HWY_ALIGN static constexpr float no_bias[width] = {};
  const float *const bias = p.bias != nullptr ? p.bias : no_bias, *const residual = p.residual;
  const float *const first = p.b, *const last = first + p.depth / chunk * chunk * width,
                     *const end = first + p.depth * width;
  const float *upcoming = p.upcoming, *a = rows.data;
  float* const c = p.c;
  const int64_t count = rows.count, fetched = count > 96 ? 16 : 32;
  for (int64_t top = 0; top < count; top += tile_rows) {
    Sums sums;
#pragma GCC unroll 4
    for (int r = 0; r < tile_rows; ++r) {
      const Vector own = splat(rows.corrections[top + r]);
      sums[r][0] = own + load(corrections);
      sums[r][1] = own + load(corrections + lanes);
      __builtin_prefetch((HasResidual ? residual : c) + rows.results[top + r]);
    }
    const float* b = first;
    for (; b < last; a += tile_rows * chunk - lanes, b += 3 * lanes * width) {
      __builtin_prefetch(upcoming, 0, 2);
      __builtin_prefetch(upcoming + fetched - 16, 0, 2);
      upcoming += fetched;
      for (const float* const stop = a + lanes; a < stop; ++a, b += width) {
        add_pair(a, b, sums);
        add_term(a + 2 * lanes, b + 2 * lanes * width, sums);
        add_term(a + 3 * lanes, b + 3 * lanes * width, sums);
      }
    }
    if (HWY_UNLIKELY(b < end)) {
      for (const float* x = a; b < end; ++x, b += width) add_term(x, b, sums);
      a += tile_rows * chunk;
    }
    // All are read before any is written, as a row may repeat and be its own residual.
#pragma GCC unroll 8
    for (int i = 0; i < 2 * tile_rows; ++i) {
      Vector start = load(bias + i % 2 * lanes), &sum = sums[i / 2][i % 2];
      if constexpr (HasResidual)
        start += load(residual + rows.results[top + i / 2] + i % 2 * lanes);
      sum = hn::MulAdd(sum, splat(rows.scales[top + i / 2]), start);
      if constexpr (Clamps) sum = at_most(at_least(sum, splat(p.low)), splat(p.high));
    }
#pragma GCC unroll 8
    for (int i = 0; i < 2 * tile_rows; ++i)
      store(sums[i / 2][i % 2], c + rows.results[top + i / 2] + i % 2 * lanes);
  }
}

void multiply_stretch(PanelProduct& p, int64_t count, const ScaledRows& rows, float size) {
  HWY_ALIGN float corrections[width];
  if (p.columns == width && rows.count > 0 && survey_columns(p.b, p.depth, size, corrections)) {
    const bool clamps = p.low != -INFINITY || p.high != INFINITY;
    const auto adding = clamps ? multiply_tiles<true, true> : multiply_tiles<true, false>;
    const auto alone = clamps ? multiply_tiles<false, true> : multiply_tiles<false, false>;
    (p.residual != nullptr ? adding : alone)(p, rows, corrections);
    p.a_rows = rows.other_a;
    p.c_rows = rows.other_c;
    p.upcoming = nullptr;
    count = rows.others;
  }
  if (count > 0) panel_kernels().multiply(p, count);
}

}  // namespace

void multiply(const PanelProduct& whole, int64_t count, const PanelSource& source, int64_t first,
              int64_t end, FunctionRef<void(int64_t)> complete) {
  static constexpr Segment one_run;
  const int64_t chunks = divide_up(whole.depth, chunk),
                cuts = divide_up(whole.depth, longest_stretch);
  const int64_t steps = cuts * std::ssize(whole.segments);
  const auto start_of = [&](int64_t cut) {
    return std::min(whole.depth, chunks * cut / cuts * chunk);
  };
  const auto row_of = [&](int64_t step) {
    return whole.segments[step / cuts].b + start_of(step % cuts);
  };
  HWY_ALIGN float room[longest_stretch * width];
  const float size = size_of_weights(source.read(0, row_of(0), start_of(1), room), start_of(1));
  ScaledRows rows;
  for (int64_t step = 0; step < steps; ++step) {
    const int64_t k = start_of(step % cuts), row = row_of(step);
    const bool is_last = step + 1 == steps;
    PanelProduct stretch = whole;
    stretch.a += whole.segments[step / cuts].a + k;
    stretch.segments = {&one_run, 1};
    stretch.depth = start_of(step % cuts + 1) - k;
    stretch.upcoming_count = stretch.depth * width;
    stretch.take_stretch(step == 0, is_last);
    rows.pack(stretch, count, size);
    for (int64_t panel = first; panel < end; ++panel) {
      PanelProduct p = stretch;
      p.take_columns(panel * width, std::min(width, source.columns - panel * width));
      p.b = source.read(panel, row, p.depth, room);
      p.upcoming = static_cast<const float*>(panel + 1 < end ? source.locate(panel + 1, row)
                                             : is_last       ? source.locate(end, 0)
                                                       : source.locate(first, row_of(step + 1)));
      multiply_stretch(p, count, rows, size);
      if (is_last) complete(panel);
    }
  }
}

}  // namespace forerun::kernels::HWY_NAMESPACE::paired
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
namespace forerun::kernels {

// Scaling a row and surveying a column must each be repaid by many of the other.
bool pairing_pays(int64_t rows, int64_t depth, int64_t columns) {
  return rows >= 64 && depth >= 160 && columns >= 192 && active_isa() == Isa::avx2 &&
         has_spare_adders();
}

void multiply_paired([[maybe_unused]] const PanelProduct& product, [[maybe_unused]] int64_t rows,
                     [[maybe_unused]] const PanelSource& source, [[maybe_unused]] int64_t first,
                     [[maybe_unused]] int64_t end,
                     [[maybe_unused]] FunctionRef<void(int64_t)> complete) {
#if HWY_TARGETS & HWY_AVX2
  N_AVX2::paired::multiply(product, rows, source, first, end, complete);
#endif
}

}  // namespace forerun::kernels
#endif
