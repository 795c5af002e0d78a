#include "kernels/panel.h"

#include <array>
#include <utility>

#include "core/sizes.h"

#define HWY_TARGET_INCLUDE "kernels/panel.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE {
namespace {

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
#pragma GCC unroll 8
  for (int v = 0; v < Vectors; ++v) {
    const Vector bias = p.bias != nullptr ? load_column<Vectors>(p.bias, v, last) : splat(0);
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) sums[r][v] = bias;
  }
}

template <int Rows, int Vectors>
HWY_INLINE void finish(const PanelProduct& p, const int64_t* c_rows, int64_t last,
                       Vector (&sums)[Rows][Vectors]) {
  if (const float* residual = p.residual) {
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) {
#pragma GCC unroll 8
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
#pragma GCC unroll 8
    for (int v = 0; v < Vectors; ++v) {
      const Vector result = at_most(at_least(sums[r][v], low), high);
      if (v < Vectors - 1 || last == lanes) {
        store(result, row + v * lanes);
      } else {
        store_first(result, row + v * lanes, last);
      }
    }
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
template <int Rows, int Vectors, int Fold = 1>
HWY_NOINLINE void tiles(const PanelProduct& p, int64_t first, int64_t count, Prefetch prefetch) {
  const int64_t last = p.columns - (Vectors - 1) * lanes;
  for (const int64_t end = first + count * Rows; first < end; first += Rows) {
    Vector sums[Rows][Vectors];
    start(Fold == 1 ? p : PanelProduct{}, last, sums);
    for (const Segment& segment : p.segments) {
      const float* a[Rows];
#pragma GCC unroll 8
      for (int r = 0; r < Rows; ++r) a[r] = p.a + segment.a + p.a_rows[first + r];
      const int64_t depth = p.depth;
      const float* b = p.b + segment.b * (Vectors * lanes / Fold);
      for (int64_t k = 0; k < depth; k += Fold, b += Vectors * lanes) {
        if constexpr (Fold == 1) {
          __builtin_prefetch(prefetch.next, 0, 2);
          prefetch.next += prefetch.step;
        }
        Vector weights[Vectors];
#pragma GCC unroll 8
        for (int v = 0; v < Vectors; ++v) weights[v] = load(b + v * lanes);
#pragma GCC unroll 8
        for (int r = 0; r < Rows; ++r) {
          const Vector x = repeat<Fold>(a[r] + k);
#pragma GCC unroll 8
          for (int v = 0; v < Vectors; ++v) sums[r][v] = hn::MulAdd(x, weights[v], sums[r][v]);
        }
      }
    }
    if constexpr (Fold == 1) {
      finish(p, p.c_rows + first, last, sums);
    } else {
      unfold<Fold>(p, p.c_rows + first, sums);
    }
  }
}

template <int Vectors, int Fold>
void multiply_folded_vectors(const PanelProduct& p, int64_t rows) {
  tiles<8, Vectors, Fold>(p, 0, rows / 8, {});
  if ((rows & 4) != 0) tiles<4, Vectors, Fold>(p, rows / 8 * 8, 1, {});
  if (rows % 4 != 0) tiles<1, Vectors, Fold>(p, rows / 4 * 4, rows % 4, {});
}

void multiply_folded([[maybe_unused]] const PanelProduct& p, [[maybe_unused]] int64_t rows) {
#if HWY_TARGET <= HWY_AVX3
  const int64_t vectors = divide_up(p.columns * p.fold, lanes);
  if (p.fold == 4)
    return (vectors == 1 ? multiply_folded_vectors<1, 4> : multiply_folded_vectors<2, 4>)(p, rows);
  (vectors == 1   ? multiply_folded_vectors<1, 2>
   : vectors == 2 ? multiply_folded_vectors<2, 2>
                  : multiply_folded_vectors<3, 2>)(p, rows);
#endif
}

template <int Vectors>
void multiply_vectors(const PanelProduct& p, int64_t rows) {
  static constexpr auto by_rows = []<int... R>(std::integer_sequence<int, R...>) {
    return std::array{&tiles<R + 1, Vectors>...};
  }
  (std::make_integer_sequence<int, most_rows(Vectors)>());

  // Tiles are of two neighbouring heights, as a last low one would wait on its few sums.
  const auto count = static_cast<uint32_t>(divide_up(rows, most_rows(Vectors)));
  const int64_t height = static_cast<uint32_t>(rows) / count, taller = rows - height * count;
  const int64_t depth = p.depth * std::ssize(p.segments);
  Prefetch prefetch{reinterpret_cast<const char*>(p.b), 0};
  if (p.upcoming != nullptr && depth > 0) {
    prefetch = {reinterpret_cast<const char*>(p.upcoming),
                std::min<int64_t>(64, divide_up(p.upcoming_count * 4, count * depth))};
  }
  if (taller > 0) by_rows[height](p, 0, taller, prefetch);
  prefetch.next += taller * depth * prefetch.step;
  by_rows[height - 1](p, taller * (height + 1), count - taller, prefetch);
}

template <int Vectors>
void multiply_row_vectors(const PanelProduct& p) {
  constexpr int chains = Vectors == 1 ? 8 : Vectors == 2 ? 4 : 2;
  const int64_t last = p.columns - (Vectors - 1) * lanes, depth = p.depth;
  constexpr int64_t b_stride = Vectors * lanes;
  Vector total[1][Vectors], sums[chains][Vectors];
  start(PanelProduct{}, last, sums);
  const auto add = [&](Vector(&sum)[Vectors], float x, const float* b) HWY_ATTR {
#pragma GCC unroll 8
    for (int v = 0; v < Vectors; ++v) sum[v] = hn::MulAdd(splat(x), load(b + v * lanes), sum[v]);
  };
  for (const Segment& segment : p.segments) {
    const float* a = p.a + segment.a + p.a_rows[0];
    const float* b = p.b + segment.b * b_stride;
    int64_t k = 0;
    for (; k + chains <= depth; k += chains) {
#pragma GCC unroll 8
      for (int chain = 0; chain < chains; ++chain, b += b_stride) add(sums[chain], a[k + chain], b);
    }
    for (; k < depth; ++k, b += b_stride) add(sums[0], a[k], b);
  }
  start(p, last, total);
#pragma GCC unroll 8
  for (int chain = 0; chain < chains; chain += 2) {
#pragma GCC unroll 8
    for (int v = 0; v < Vectors; ++v) total[0][v] += sums[chain][v] + sums[chain + 1][v];
  }
  finish(p, p.c_rows, last, total);
}

template <int Vectors = most_vectors>
void multiply(const PanelProduct& p, int64_t rows) {
  if (Vectors == most_vectors && p.fold > 1) return multiply_folded(p, rows);
  if constexpr (Vectors > 1) {
    if (p.columns <= (Vectors - 1) * lanes) return multiply<Vectors - 1>(p, rows);
  }
  multiply_vectors<Vectors>(p, rows);
}

template <int Vectors = most_vectors>
void multiply_row(const PanelProduct& p) {
  if (Vectors == most_vectors && p.fold > 1) return multiply_folded(p, 1);
  if constexpr (Vectors > 1) {
    if (p.columns <= (Vectors - 1) * lanes) return multiply_row<Vectors - 1>(p);
  }
  multiply_row_vectors<Vectors>(p);
}

constexpr PanelKernels kernels{lanes, most_vectors* lanes, HWY_TARGET <= HWY_AVX3, multiply,
                               multiply_row};

}  // namespace

const PanelKernels& panel_kernels() { return kernels; }

}  // namespace forerun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace forerun::kernels {

const PanelKernels& panel_kernels() {
  static const PanelKernels& chosen = FORERUN_DISPATCH(panel_kernels)();
  return chosen;
}

}  // namespace forerun::kernels
#endif
