// The register tiles of the panel product, for floats and for pairs of 16-bit numbers alike.

#if defined(FORERUN_KERNELS_PANEL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FORERUN_KERNELS_PANEL_INL_H
#undef FORERUN_KERNELS_PANEL_INL_H
#else
#define FORERUN_KERNELS_PANEL_INL_H
#endif

#include <array>
#include <utility>

#include "core/sizes.h"
#include "kernels/gemm/panel.h"
#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE::tiling {

// A format is the arithmetic on words: `add` gives sum + a b in each lane. Sums that are not floats
// take no bias, residual or clamp. A format with `real` makes floats of them first, by the scale
// that follows each row.
template <class Format>
concept HasRowScales = requires {
  Format::real;
};

struct Float32Words {
  static constexpr bool sums_floats = true;
  static HWY_INLINE Vector add(Vector a, Vector b, Vector sum) { return hn::MulAdd(a, b, sum); }
};

// Only for a processor with `half_kernels`. It is in assembly because Highway lacks the
// instruction, and g++ 12 spills around its intrinsic.
#if HWY_TARGET == HWY_AVX3
struct BFloat16Words {
  static constexpr bool sums_floats = true;
  static HWY_INLINE Vector add(Vector a, Vector b, Vector sum) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    return sum;
  }
};
#else
using BFloat16Words = Float32Words;  // Never run, but lets its users compile.
#endif

constexpr int registers = HWY_TARGET <= HWY_AVX3 || HWY_ARCH_ARM_A64 ? 32 : 16;
constexpr int most_vectors = registers / 8;

// Three quarters of the registers hold sums. More than 8 rows would run out of address registers.
constexpr int most_rows(int vectors) { return std::min(8, registers * 3 / 4 / vectors); }

// `last` is the number of columns in the last vector.
template <int Vectors>
HWY_INLINE Vector load_column(const float* row, int vector, int64_t last) {
  return vector < Vectors - 1 || last == lanes ? load(row + vector * lanes)
                                               : load_first(row + vector * lanes, last);
}

template <int Rows, int Vectors>
HWY_INLINE void start(const PanelProduct& p, int64_t last, Vector (&sums)[Rows][Vectors]) {
#pragma GCC unroll 24
  for (int v = 0; v < Vectors; ++v) {
    const bool has_bias = p.bias != nullptr && p.scales == nullptr;
    const Vector bias = has_bias ? load_column<Vectors>(p.bias, v, last) : splat(0);
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) sums[r][v] = bias;
  }
}

template <bool AreFloats = true, int Rows, int Vectors>
HWY_INLINE void finish(const PanelProduct& p, const int64_t* c_rows, int64_t last,
                       Vector (&sums)[Rows][Vectors]) {
  if (AreFloats && p.scales != nullptr) {
#pragma GCC unroll 24
    for (int v = 0; v < Vectors; ++v) {
      const Vector scale = load_column<Vectors>(p.scales, v, last);
      const Vector bias = p.bias != nullptr ? load_column<Vectors>(p.bias, v, last) : splat(0);
#pragma GCC unroll 8
      for (int r = 0; r < Rows; ++r) sums[r][v] = hn::MulAdd(sums[r][v], scale, bias);
    }
  }
  if (const float* residual = p.residual) {
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) {
#pragma GCC unroll 24
      for (int v = 0; v < Vectors; ++v) {
        sums[r][v] += load_column<Vectors>(residual + c_rows[r], v, last);
      }
    }
  }
  const Vector low = splat(p.low), high = splat(p.high);
  float* const c = p.c;
#pragma GCC unroll 8
  for (int r = 0; r < Rows; ++r) {
    float* row = c + c_rows[r];
#pragma GCC unroll 24
    for (int v = 0; v < Vectors; ++v) {
      // Adding 0 takes the sign off a zero, which would tell whether terms of zero were skipped.
      const Vector result =
          AreFloats ? at_most(at_least(sums[r][v] + splat(0), low), high) : sums[r][v];
      if (v < Vectors - 1 || last == lanes) {
        store(result, row + v * lanes);
      } else {
        store_first(result, row + v * lanes, last);
      }
    }
  }
}

// Lane i of the result, counted over all its vectors, is the sum of the lanes of sums[i].
template <int Count, int Width = lanes>
HWY_INLINE void add_across(const Vector (&sums)[Count], float* totals) {
  if constexpr (Width == 1) {
    for (int i = 0; i < Count; ++i) store(sums[i], totals + i * lanes);
  } else {
    Vector halved[(Count + 1) / 2];
#pragma GCC unroll 4
    for (int i = 0; i < Count; i += 2) {
      const Vector low = sums[i], high = sums[std::min(i + 1, Count - 1)];
      halved[i / 2] = hn::ConcatEven(floats, high, low) + hn::ConcatOdd(floats, high, low);
    }
    add_across<(Count + 1) / 2, Width / 2>(halved, totals);
  }
}

// Where the prefetching has got to, and how many bytes it moves on with each row of B.
struct Prefetch {
  const char* next;
  int64_t step;
};

// `Fold` floats of A, repeated over the vector.
template <int Fold>
HWY_INLINE Vector repeat(const float* from) {
  if constexpr (Fold == 1) {
    return splat(*from);
  } else if constexpr (Fold == 2) {
    double pair = 0;
    std::memcpy(&pair, from, sizeof pair);
    return hn::BitCast(floats, hn::Set(hn::Repartition<double, Floats>(), pair));
  } else {
    return hn::LoadDup128(floats, from);
  }
}

// The same of fewer floats, with zeros for the others.
template <int Fold>
HWY_INLINE Vector repeat_first(const float* from, [[maybe_unused]] int64_t count) {
#if HWY_TARGET <= HWY_AVX3
  if constexpr (Fold == 4) {
    const auto few = _mm_maskz_loadu_ps((1U << count) - 1, from);
    return Vector{_mm512_maskz_broadcast_f32x4(0xffff, few)};
  }
#endif
  return hn::OddEven(splat(0), splat(*from));
}

// Adds up each run of `Fold` lanes, and finishes.
template <int Fold, int Rows, int Vectors>
HWY_INLINE void unfold(const PanelProduct& p, const int64_t* c_rows,
                       Vector (&sums)[Rows][Vectors]) {
  constexpr int fewer = (Vectors + 1) / 2;
  const int64_t last = p.columns - (fewer - 1) * lanes;
  Vector halved[Rows][fewer];
  start(Fold == 2 ? p : PanelProduct{}, last, halved);
#pragma GCC unroll 16
  for (int i = 0; i < Rows * fewer; ++i) {
    const int r = i / fewer, v = i % fewer;
    const Vector low = sums[r][2 * v], high = sums[r][std::min(2 * v + 1, Vectors - 1)];
    halved[r][v] += hn::ConcatEven(floats, high, low) + hn::ConcatOdd(floats, high, low);
  }
  if constexpr (Fold == 2) {
    finish(p, c_rows, last, halved);
  } else {
    unfold<Fold / 2>(p, c_rows, halved);
  }
}

// `count` tiles of `Rows` rows each, from row `first` on.
template <class Format, int Rows, int Vectors, int Fold = 1>
HWY_NOINLINE void tiles(const PanelProduct& p, int64_t first, int64_t count, Prefetch prefetch) {
  const int64_t last = p.columns - (Vectors - 1) * lanes;
  const int64_t rest = p.depth % Fold, depth = p.depth - rest;
  for (const int64_t end_row = first + count * Rows; first < end_row; first += Rows) {
    Vector sums[Rows][Vectors];
    start(Fold == 1 ? p : PanelProduct{}, last, sums);
    const float* a[Rows];
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) a[r] = p.a + p.a_rows[first + r];
    const float* b = p.b;
    const auto add = [&](const auto& factor) HWY_ATTR __attribute__((always_inline)) {
      Vector weights[Vectors];
#pragma GCC unroll 8
      for (int v = 0; v < Vectors; ++v) weights[v] = load(b + v * lanes);
#pragma GCC unroll 8
      for (int r = 0; r < Rows; ++r) {
        const Vector x = factor(a[r]);
#pragma GCC unroll 8
        for (int v = 0; v < Vectors; ++v) sums[r][v] = Format::add(x, weights[v], sums[r][v]);
      }
      b += Vectors * lanes;
    };
    for (const Segment& segment : p.segments) {
      // Runs that do not fill their last fold are whole, and lie in B one after the other.
      if (rest == 0) b = p.b + segment.b * (Vectors * lanes / Fold);
      const int64_t end = segment.a + depth;
      for (int64_t k = segment.a; k < end; k += Fold) {
        if constexpr (Fold == 1 && Vectors > 1) {  // One vector has no load to spare.
          __builtin_prefetch(prefetch.next, 0, 2);
          // With few rows, a wide panel must fetch more than a line for each of its own.
          if constexpr (Vectors * lanes >= 64)
            __builtin_prefetch(prefetch.next + prefetch.step / 2, 0, 2);
          prefetch.next += prefetch.step;
        }
        add([k](const float* row) HWY_ATTR { return repeat<Fold>(row + k); });
      }
      if (rest > 0)
        add([=](const float* row) HWY_ATTR { return repeat_first<Fold>(row + end, rest); });
    }
    if constexpr (HasRowScales<Format>) {
#pragma GCC unroll 24
      for (int i = 0; i < Rows * Vectors; ++i) {
        Vector& sum = sums[i / Vectors][i % Vectors];
        sum = Format::real(sum, a[i / Vectors][depth]);
      }
    }
    if constexpr (Fold == 1) {
      finish<Format::sums_floats>(p, p.c_rows + first, last, sums);
    } else {
      unfold<Fold>(p, p.c_rows + first, sums);
    }
  }
}

template <class Format, int Vectors, int Fold>
void multiply_folded_vectors(const PanelProduct& p, int64_t rows) {
  tiles<Format, 8, Vectors, Fold>(p, 0, rows / 8, {});
  if ((rows & 4) != 0) tiles<Format, 4, Vectors, Fold>(p, rows / 8 * 8, 1, {});
  if (rows % 4 != 0) tiles<Format, 1, Vectors, Fold>(p, rows / 4 * 4, rows % 4, {});
}

template <class Format>
void multiply_folded(const PanelProduct& p, int64_t rows) {
  const int64_t vectors = divide_up(p.columns * p.fold, lanes);
  const auto by_four = vectors == 1   ? multiply_folded_vectors<Format, 1, 4>
                       : vectors == 2 ? multiply_folded_vectors<Format, 2, 4>
                                      : multiply_folded_vectors<Format, 3, 4>;
  const auto by_two = vectors == 1   ? multiply_folded_vectors<Format, 1, 2>
                      : vectors == 2 ? multiply_folded_vectors<Format, 2, 2>
                                     : multiply_folded_vectors<Format, 3, 2>;
  (p.fold == 4 ? by_four : by_two)(p, rows);
}

template <class Format, int Vectors, int... Rows>
constexpr auto tiles_by_rows(std::integer_sequence<int, Rows...> /*heights*/) {
  return std::array{&tiles<Format, Rows + 1, Vectors>...};
}

template <class Format, int Vectors>
void multiply_vectors(const PanelProduct& p, int64_t rows) {
  static constexpr auto by_rows =
      tiles_by_rows<Format, Vectors>(std::make_integer_sequence<int, most_rows(Vectors)>());

  // Tiles are of two neighbouring heights, as a last low one would wait on its few sums.
  const auto count = static_cast<uint32_t>(divide_up(rows, most_rows(Vectors)));
  const int64_t height = static_cast<uint32_t>(rows) / count, taller = rows - height * count;
  const int64_t depth = p.depth * std::ssize(p.segments);
  Prefetch prefetch{reinterpret_cast<const char*>(p.b), 0};
  if (p.upcoming != nullptr && depth > 0) {
    prefetch = {reinterpret_cast<const char*>(p.upcoming),
                std::min<int64_t>(Vectors * lanes >= 64 ? 128 : 64,
                                  divide_up(p.upcoming_count * 4, count * depth))};
  }
  if (taller > 0) by_rows[height](p, 0, taller, prefetch);
  prefetch.next += taller * depth * prefetch.step;
  by_rows[height - 1](p, taller * (height + 1), count - taller, prefetch);
}

template <class Format, int Vectors>
void multiply_row_vectors(const PanelProduct& p) {
  constexpr int chains = Vectors == 1 ? 8 : Vectors == 2 ? 4 : 2;
  const int64_t last = p.columns - (Vectors - 1) * lanes, depth = p.depth;
  constexpr int64_t b_stride = Vectors * lanes;
  Vector total[1][Vectors], sums[chains][Vectors];
  start(PanelProduct{}, last, sums);
  const auto add = [&](Vector(&sum)[Vectors], float x, const float* b) HWY_ATTR {
#pragma GCC unroll 8
    for (int v = 0; v < Vectors; ++v) sum[v] = Format::add(splat(x), load(b + v * lanes), sum[v]);
  };
  for (const Segment& segment : p.segments) {
    const float* a = p.a + segment.a + p.a_rows[0];
    const float* b = p.b + segment.b * b_stride;
    // Each chain has its own part of the depth: memory gives several streams faster than one.
    const int64_t part = depth / chains;
    for (int64_t k = 0; k < part; ++k, ++a, b += b_stride) {
#pragma GCC unroll 8
      for (int chain = 0; chain < chains; ++chain)
        add(sums[chain], a[chain * part], b + chain * part * b_stride);
    }
    for (int64_t k = (chains - 1) * part; k < depth - part; ++k)
      add(sums[0], a[k], b + k * b_stride);
  }
  start(p, last, total);
#pragma GCC unroll 8
  for (int chain = 0; chain < chains; chain += 2) {
#pragma GCC unroll 8
    for (int v = 0; v < Vectors; ++v) total[0][v] += sums[chain][v] + sums[chain + 1][v];
  }
  finish(p, p.c_rows, last, total);
}

// Only the widest vectors are worth folding.
constexpr bool folds = lanes == 16;

// With `OneRow`, this is `PanelKernels::multiply_row`.
template <class Format, bool OneRow, int Vectors = most_vectors>
void multiply(const PanelProduct& p, int64_t rows) {
  if constexpr (folds && Format::sums_floats && !HasRowScales<Format> && Vectors == most_vectors) {
    if (p.fold > 1) return multiply_folded<Format>(p, rows);
  }
  if constexpr (Vectors > 1) {
    if (p.columns <= (Vectors - 1) * lanes) return multiply<Format, OneRow, Vectors - 1>(p, rows);
  }
  if constexpr (OneRow) {
    multiply_row_vectors<Format, Vectors>(p);
  } else {
    multiply_vectors<Format, Vectors>(p, rows);
  }
}

}  // namespace forerun::kernels::HWY_NAMESPACE::tiling
HWY_AFTER_NAMESPACE();

#endif
