#include "kernels/integer/tile.h"

#include <algorithm>

#define HWY_TARGET_INCLUDE "kernels/integer/tile.cc"
#include <hwy/foreach_target.h>

#include "kernels/integer/finish-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE {

constexpr int registers = has_masks || HWY_ARCH_ARM ? 32 : 16;

// As many rows as the registers hold sums for, and the general registers pointers to.
template <class Dot>
constexpr int tallest_tile(int vectors) {
  constexpr int factor = std::is_same_v<Dot, WideningDot> ? 2 : 1;  // The registers of a factor.
  constexpr int spare = std::is_same_v<Dot, NativeDot> ? 0 : 2;
  return std::min(8, (registers - factor * (vectors + 1) - spare) / vectors);
}

template <class Dot, int Rows, int Vectors>
HWY_INLINE void add_quad(const std::byte* weights, const uint8_t* const (&x)[Rows], int64_t offset,
                         Words (&sums)[Rows][Vectors]) {
  auto factors = four_times(Dot::weights(hn::Zero(words)));
#pragma GCC unroll 4
  for (int v = 0; v < Vectors; ++v)
    factors.at[v] = Dot::weights(load_quads(weights + v * vector_bytes));
#pragma GCC unroll 8
  for (int row = 0; row < Rows; ++row) {
    const auto levels = Dot::levels(repeat_quad(x[row] + offset));
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) sums[row][v] = Dot::add(sums[row][v], levels, factors.at[v]);
  }
}

template <int Rows, int Vectors>
HWY_INLINE void add_excess(ExcessWeights excess, const uint8_t* const (&x)[Rows],
                           const int32_t* quads, Words (&sums)[Rows][Vectors]) {
  const int32_t* record = excess.records + excess.starts[0];
#pragma GCC unroll 4
  for (int v = 0; v < Vectors; ++v) {
    for (const int32_t* const end = excess.records + excess.starts[v + 1]; record < end;
         record += 1 + lanes) {
      const int64_t offset = quads[*record];
      const Words weights = load_quads(record + 1);
#pragma GCC unroll 8
      for (int row = 0; row < Rows; ++row)
        sums[row][v] = PairDot::add(sums[row][v], repeat_quad(x[row] + offset), weights);
    }
  }
}

template <int Rows, int Vectors>
HWY_INLINE void mend_large_quads(const PanelJob& job, const PanelRows& rows, int64_t first_listed,
                                 const uint8_t* const (&x)[Rows], const LargeQuad*& next,
                                 Words (&sums)[Rows][Vectors]) {
  if (HWY_LIKELY(next->row >= first_listed + Rows)) return;
#pragma GCC unroll 8
  for (int row = 0; row < Rows; ++row) {
    for (; next->row == first_listed + row; ++next) {
      const Words levels = repeat_quad(x[row] + rows.quads[next->quad]);
      const Words evens = levels & hn::Set(words, 0x00ff00ff), none = hn::Zero(words);
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v) {
        const Words weights =
            load_quads(job.weights + (int64_t{next->quad} * Vectors + v) * vector_bytes);
        const Words exact =
            PairDot::add(PairDot::add(none, evens, weights), levels ^ evens, weights);
        sums[row][v] += exact - PairDot::add(none, levels, weights);
      }
    }
  }
}

template <int Rows, int Vectors>
HWY_INLINE void add_large_steps(const PanelJob& job, int64_t first_listed, const LargeQuad*& next,
                                Words (&sums)[Rows][Vectors]) {
  if (HWY_LIKELY(next->row >= first_listed + Rows)) return;
#pragma GCC unroll 8
  for (int row = 0; row < Rows; ++row) {
    for (; next->row == first_listed + row; ++next) {
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v) {
        const Words weights =
            load_quads(job.weights + (int64_t{next->quad} * Vectors + v) * vector_bytes);
        sums[row][v] = CenteredDot::add(sums[row][v], repeat_quad(next->steps.data()),
                                        CenteredDot::weights(weights));
      }
    }
  }
}

// Runs `count` tiles from row `first` on. Each quad moves the prefetch on by `step` bytes.
template <class Dot, int Rows, int Vectors>
HWY_NOINLINE void run_tiles(const PanelJob& job, const PanelRows& rows, int64_t first,
                            int64_t count, int64_t step, const std::byte*& upcoming) {
  // A lone row has too few sums to hide the latency of a product, so it splits each.
  constexpr int chains = Rows > 1 ? 1 : Vectors > 2 ? 2 : 4;
  const bool plain = is_byte(job.dtype) && job.sum == nullptr && job.late == nullptr &&
                     !job.may_overflow && (has_masks || job.columns == Vectors * lanes);
  HWY_ALIGN int32_t stored[late_rows * Vectors * lanes];
  int64_t waiting = 0;
  const LargeQuad* large = rows.large;
  while (large != nullptr && large->row < rows.first_listed + first) ++large;
  for (; count > 0; --count, first += Rows) {
    const uint8_t* x[Rows];
    Words sums[chains][Rows][Vectors];
#pragma GCC unroll 8
    for (int row = 0; row < Rows; ++row) {
      const uint8_t* base = rows.x + rows.pixels[first + row];
      asm("" : "+r"(base));  // One register for each row.
      x[row] = base;
#pragma GCC unroll 16
      for (int i = 0; i < chains * Vectors; ++i) {
        sums[i / Vectors][row][i % Vectors] =
            i < Vectors ? hn::LoadU(words, job.start + i * lanes) : hn::Zero(words);
      }
    }

    constexpr int64_t line = Vectors * vector_bytes;
    const std::byte* next = job.weights + job.skipped_first * line;
    const int32_t* quad = rows.quads + job.skipped_first;
    const int32_t* const end = rows.quads + job.quad_count - job.skipped_last;
    if constexpr (chains > 1) {
      // Memory gives several streams faster than one, if they are long enough.
      const int64_t part = (end - quad) / chains, gap = part * line >= 6 << 10 ? part : 1;
      const int64_t stride = gap == 1 ? chains : 1, rest = job.skipped_first + chains * part;
      for (const int32_t* const last = quad + part * stride; quad < last;
           quad += stride, next += stride * line) {
#pragma GCC unroll 4
        for (int chain = 0; chain < chains; ++chain)
          add_quad<Dot>(next + chain * gap * line, x, quad[chain * gap], sums[chain]);
      }
      for (int64_t at = rest; at < end - rows.quads; ++at)
        add_quad<Dot>(job.weights + at * line, x, rows.quads[at], sums[0]);
#pragma GCC unroll 16
      for (int i = Vectors; i < chains * Vectors; ++i) {
        sums[0][0][i % Vectors] = sums[0][0][i % Vectors] + sums[i / Vectors][0][i % Vectors];
      }
    } else {
      const std::byte* ahead = upcoming;
      do {
        if constexpr (Vectors > 1) {
          __builtin_prefetch(ahead, 0, 2);
          ahead += step;
        }
        add_quad<Dot>(next, x, *quad, sums[0]);
        next += line;
      } while (++quad != end);
      upcoming = ahead;
    }

    if constexpr (std::is_same_v<Dot, PairDot>) {
      if (large != nullptr) {
        mend_large_quads(job, rows, rows.first_listed + first, x, large, sums[0]);
      } else {
        add_excess(job.excess, x, rows.quads, sums[0]);
      }
    }
    if constexpr (std::is_same_v<Dot, CenteredDot>) {
      add_large_steps(job, rows.first_listed + first, large, sums[0]);
#pragma GCC unroll 32
      for (int i = 0; i < Rows * Vectors; ++i)
        sums[0][i / Vectors][i % Vectors] += hn::Set(words, rows.row_sums[first + i / Vectors]);
    } else if (rows.row_sums != nullptr) {
#pragma GCC unroll 32
      for (int i = 0; i < Rows * Vectors; ++i) {
        Words& sum = sums[0][i / Vectors][i % Vectors];
        sum = sum + hn::Set(words, rows.row_sums[first + i / Vectors]) *
                        hn::LoadU(words, job.shifts + i % Vectors * lanes);
      }
    }
    if (plain) {
      finish_plain(job, rows, first, sums[0]);
      continue;
    }
#pragma GCC unroll 32
    for (int i = 0; i < Rows * Vectors; ++i) {
      hn::Store(sums[0][i / Vectors][i % Vectors], words, stored + (waiting * Vectors + i) * lanes);
    }
    waiting += Rows;
    if (job.late != nullptr && count > 1 && waiting + Rows <= late_rows) continue;
    finisher_of<Vectors>(job)(job, rows, first + Rows - waiting, waiting, stored);
    waiting = 0;
  }
}

// Covers the rows with the tallest tiles and some that are one row shorter, or else with lone rows.
// Meanwhile fetches as much memory again as the panel has: the next panel, or the next layer's.
template <class Dot, int Vectors>
void run_panel(const PanelJob& job, const PanelRows& rows) {
  const std::byte* upcoming =
      job.weights + (job.quad_count + job.skipped_first) * Vectors * vector_bytes;
  if (rows.count == 1) return run_tiles<Dot, 1, Vectors>(job, rows, 0, 1, 0, upcoming);
  constexpr int tallest = tallest_tile<Dot>(Vectors);
  const int64_t tiles = (rows.count + tallest - 1) / tallest;
  const int64_t shorter = std::min(tiles * tallest - rows.count, rows.count / (tallest - 1));
  const int64_t tall = (rows.count - shorter * (tallest - 1)) / tallest;
  const int64_t covered = tall * tallest + shorter * (tallest - 1);
  const int64_t step = std::min<int64_t>(64, Vectors * vector_bytes / tiles + 1);
  if (tall > 0) run_tiles<Dot, tallest, Vectors>(job, rows, 0, tall, step, upcoming);
  if (shorter > 0)
    run_tiles<Dot, tallest - 1, Vectors>(job, rows, tall * tallest, shorter, step, upcoming);
  if (covered < rows.count)
    run_tiles<Dot, 1, Vectors>(job, rows, covered, rows.count - covered, 0, upcoming);
}

PanelKernel panel_kernel(int vectors, [[maybe_unused]] Products products) {
  const auto choose = [&]<class Dot>(Dot) -> PanelKernel {
    if constexpr (registers == 32) {
      if (vectors > 2) return vectors == 3 ? run_panel<Dot, 3> : run_panel<Dot, 4>;
    }
    return vectors == 1 ? run_panel<Dot, 1> : run_panel<Dot, 2>;
  };
#if HWY_ARCH_X86
  if (products == Products::pairs) return choose(PairDot());
  if (products == Products::centered_pairs) return choose(CenteredDot());
#endif
  return with_dot(choose);
}

PanelFinisher panel_finisher(int vectors, const PanelJob& job) {
  if constexpr (registers == 32) {
    if (vectors > 2) return vectors == 3 ? finisher_of<3>(job) : finisher_of<4>(job);
  }
  return vectors == 1 ? finisher_of<1>(job) : finisher_of<2>(job);
}

void sum_panel(const std::byte* weights, int vectors, int64_t quads, int32_t* sums) {
  const WideningDot::Factor ones = WideningDot::levels(hn::Set(words, 0x01010101));
  for (int v = 0; v < vectors; ++v) {
    Words sum = hn::Zero(words);
    for (int64_t quad = 0; quad < quads; ++quad) {
      const Words factors = load_quads(weights + (quad * vectors + v) * vector_bytes);
      sum = WideningDot::add(sum, ones, WideningDot::weights(factors));
    }
    hn::StoreU(sum, words, sums + v * lanes);
  }
}

void find_excess(const std::byte* weights, int vectors, int v, int64_t quads,
                 std::vector<int32_t>& records) {
  for (int32_t quad = 0; quad < quads; ++quad) {
    const Words all = load_quads(weights + (int64_t{quad} * vectors + v) * vector_bytes);
    const auto [first, second] = WideningDot::weights(all);
    const auto exceeds = hn::Abs(first + second) > hn::Set(shorts, 128);
    if (HWY_LIKELY(hn::AllFalse(shorts, exceeds))) continue;
    records.push_back(quad);
    records.resize(records.size() + lanes);
    hn::StoreU(hn::BitCast(words, hn::IfThenElseZero(exceeds, hn::ShiftLeft<8>(second))), words,
               &records[records.size() - lanes]);
  }
}

}  // namespace forerun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace forerun::kernels {

PanelKernel panel_kernel(int vectors, Products products) {
  return FORERUN_DISPATCH(panel_kernel)(vectors, products);
}

void find_excess(const std::byte* weights, int vectors, int v, int64_t quads,
                 std::vector<int32_t>& records) {
  FORERUN_DISPATCH(find_excess)(weights, vectors, v, quads, records);
}

PanelFinisher panel_finisher(int vectors, const PanelJob& job) {
  return FORERUN_DISPATCH(panel_finisher)(vectors, job);
}

void sum_panel(const std::byte* weights, int vectors, int64_t quads, int32_t* sums) {
  FORERUN_DISPATCH(sum_panel)(weights, vectors, quads, sums);
}

}  // namespace forerun::kernels
#endif
