#include "kernels/integer/tile.h"

#include <algorithm>
#include <type_traits>

#define HWY_TARGET_INCLUDE "kernels/integer/tile.cc"
#include <hwy/foreach_target.h>

#include "kernels/integer/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE {

constexpr bool has_masks = HWY_TARGET <= HWY_AVX3;
constexpr int registers = has_masks || HWY_ARCH_ARM ? 32 : 16;

// As many rows as the registers hold sums for, and the general registers pointers to.
template <class Dot>
constexpr int tallest_tile(int vectors) {
  constexpr int factor = sizeof(typename Dot::Factor) / sizeof(Words);
  return std::min(8, (registers - factor * (vectors + 1) - 2 * (factor - 1)) / vectors);
}

// The bytes of one row of a tile.
template <int Vectors>
constexpr hn::CappedTag<uint8_t, (Vectors == 3 ? 4 : Vectors) * lanes> row_bytes;

// The sums of one row as floats or as integers, with any levels that came at run time applied.
template <int Vectors>
HWY_INLINE void finish_wide(const PanelJob& job, int64_t row, const int32_t* sums) {
  const int64_t own = row * job.row_step;
  const int32_t zero = job.row_zeros ? job.row_zeros[own] - integer_features().dot_offset : 0;
  const Vector row_scale = splat(job.row_scales ? job.row_scales[own] : 1);
#pragma GCC unroll 4
  for (int64_t at = 0; at < Vectors * lanes; at += lanes) {
    Words sum = hn::Load(words, sums + at);
    if (zero != 0) sum = sum - hn::Set(words, zero) * hn::LoadU(words, job.column_sums + at);
    if (job.dtype == DType::float32) {
      sum = hn::BitCast(words, hn::MulAdd(hn::ConvertTo(floats, sum) * row_scale,
                                          load(job.scales + at), load(job.biases + at)));
    }
    store_first(sum, words, static_cast<int32_t*>(job.y) + row * job.y_stride + at,
                std::min(lanes, job.columns - at));
  }
}

// Every epilogue but the plain one, from sums that lie in memory.
template <int Vectors>
HWY_NOINLINE void finish(const PanelJob& given, int64_t first, int64_t rows, const int32_t* sums) {
  if (!is_byte(given.dtype)) {
    for (int64_t row = 0; row < rows; ++row) {
      finish_wide<Vectors>(given, first + row, sums + row * Vectors * lanes);
    }
    return;
  }
  constexpr hn::Rebind<uint8_t, Floats> narrow;
  const Narrowing narrowing(given.levels, flip_of(given.dtype));
  const ResidualSum sum = given.sum ? *given.sum : ResidualSum{0, 255, false, 1, 0, 0};
  const auto flip = hn::Set(narrow, given.residual_flip);
  const int64_t columns = given.columns, stride = given.y_stride;
  const uint8_t* residual = given.residual;
  auto* y = static_cast<uint8_t*>(given.y);
  Vector scales[Vectors], biases[Vectors];
#pragma GCC unroll 4
  for (int v = 0; v < Vectors; ++v) {
    scales[v] = load(given.scales + v * lanes);
    biases[v] = load(given.biases + v * lanes);
  }
  for (int64_t at = first * stride; rows-- > 0; at += stride, sums += Vectors * lanes) {
    Four<Words> levels{};
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) {
      const Vector exact = hn::ConvertTo(floats, hn::Load(words, sums + v * lanes));
      Vector level = hn::MulAdd(exact, scales[v], biases[v]);
      level = hn::Min(hn::Max(level, splat(sum.lowest)), splat(sum.highest));
      if (residual != nullptr) {
        const auto other = v + 1 < Vectors
                               ? hn::LoadU(narrow, residual + at + v * lanes)
                               : load_first(narrow, residual + at + v * lanes, columns - v * lanes);
        const Vector rest = hn::MulAdd(hn::ConvertTo(floats, hn::PromoteTo(words, other ^ flip)),
                                       splat(sum.residual_gain), splat(sum.offset));
        level = hn::MulAdd(sum.rounds ? hn::Round(level) : level, splat(sum.gain), rest);
      }
      levels.at[v] = nearest(level);
    }
    store_first(narrowing.in_order(levels), bytes, y + at, columns);
  }
}

// Requantises from the registers. Four vectors narrow at a time, be they of one row or of several.
template <int Rows, int Vectors>
HWY_INLINE void finish_plain(const PanelJob& job, int64_t first,
                             const Words (&sums)[Rows][Vectors]) {
  constexpr int slots = Vectors == 3 ? 4 : Vectors, together = 4 / slots;
  const Narrowing narrowing(job.levels, flip_of(job.dtype));
  const int64_t columns = has_masks ? job.columns : Vectors * lanes, stride = job.y_stride;
  uint8_t* y = static_cast<uint8_t*>(job.y) + first * stride;
  Vector scales[Vectors], biases[Vectors];
#pragma GCC unroll 4
  for (int v = 0; v < Vectors; ++v) {
    scales[v] = load(job.scales + v * lanes);
    biases[v] = load(job.biases + v * lanes);
  }
#pragma GCC unroll 8
  for (int top = 0; top < Rows; top += together) {
    Four<Words> levels;
#pragma GCC unroll 4
    for (int slot = 0; slot < 4; ++slot) {
      const int row = top + slot / slots, v = slot % slots;
      levels.at[slot] =
          row >= Rows || v >= Vectors
              ? levels.at[0]
              : nearest(hn::MulAdd(hn::ConvertTo(floats, sums[row][v]), scales[v], biases[v]));
    }
    HWY_ALIGN uint8_t packed[vector_bytes];
    hn::Store(narrowing.in_order(levels), bytes, packed);
#pragma GCC unroll 4
    for (int row = 0; row < together; ++row, y += stride) {
      if (top + row >= Rows) continue;
      store_first(hn::Load(row_bytes<Vectors>, packed + row * slots * lanes), row_bytes<Vectors>, y,
                  columns);
    }
  }
}

// Runs `count` tiles from row `first` on. Each quad moves the prefetch on by `step` bytes.
template <class Dot, int Rows, int Vectors>
HWY_NOINLINE void run_tiles(const PanelJob& job, int64_t first, int64_t count, int64_t step,
                            const std::byte*& upcoming) {
  // A lone row has too few sums to hide the latency of a product, so it splits each.
  constexpr int chains = Rows > 1 ? 1 : Vectors > 2 ? 2 : 4;
  const bool plain = is_byte(job.dtype) && job.sum == nullptr && !job.may_overflow &&
                     (has_masks || job.columns == Vectors * lanes);
  for (; count > 0; --count, first += Rows) {
    const uint8_t* x[Rows];
    Words sums[chains][Rows][Vectors];
#pragma GCC unroll 8
    for (int row = 0; row < Rows; ++row) {
      x[row] = job.x + job.pixels[first + row];
      asm("" : "+r"(x[row]));  // One base register for each row.
#pragma GCC unroll 16
      for (int i = 0; i < chains * Vectors; ++i) {
        sums[i / Vectors][row][i % Vectors] =
            i < Vectors ? hn::LoadU(words, job.start + i * lanes) : hn::Zero(words);
      }
    }

    const std::byte* weights = job.weights;
    const auto multiply = [&](int64_t offset, Words(&into)[Rows][Vectors]) HWY_ATTR {
      typename Dot::Factor factors[Vectors];
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v, weights += vector_bytes) {
        factors[v] = Dot::weights(load_quads(weights));
      }
#pragma GCC unroll 8
      for (int row = 0; row < Rows; ++row) {
        int32_t quad = 0;
        std::memcpy(&quad, x[row] + offset, sizeof quad);
        const auto levels = Dot::levels(hn::Set(words, quad));
#pragma GCC unroll 4
        for (int v = 0; v < Vectors; ++v) into[row][v] = Dot::add(into[row][v], levels, factors[v]);
      }
    };
    const int32_t* quad = job.quads;
    const int32_t* const end = quad + job.quad_count;
    if constexpr (chains > 1) {
      for (; quad + chains <= end; quad += chains) {
#pragma GCC unroll 4
        for (int chain = 0; chain < chains; ++chain) multiply(quad[chain], sums[chain]);
      }
      for (; quad != end; ++quad) multiply(*quad, sums[0]);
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
        multiply(*quad, sums[0]);
      } while (++quad != end);
      upcoming = ahead;
    }

    if (job.row_sums != nullptr) {
#pragma GCC unroll 32
      for (int i = 0; i < Rows * Vectors; ++i) {
        Words& sum = sums[0][i / Vectors][i % Vectors];
        sum = sum + hn::Set(words, job.row_sums[first + i / Vectors]) *
                        hn::LoadU(words, job.shifts + i % Vectors * lanes);
      }
    }
    if (plain) {
      finish_plain(job, first, sums[0]);
      continue;
    }
    HWY_ALIGN int32_t stored[Rows * Vectors * lanes];
#pragma GCC unroll 32
    for (int i = 0; i < Rows * Vectors; ++i) {
      hn::Store(sums[0][i / Vectors][i % Vectors], words, stored + i * lanes);
    }
    finish<Vectors>(job, first, Rows, stored);
  }
}

// Covers the rows with the tallest tiles and some that are one row shorter, or else with lone rows.
// Meanwhile fetches as much memory again as the panel has: the next panel, or the next layer's.
template <class Dot, int Vectors>
void run_panel(const PanelJob& job) {
  constexpr int tallest = tallest_tile<Dot>(Vectors);
  const int64_t tiles = (job.rows + tallest - 1) / tallest;
  const int64_t shorter = std::min(tiles * tallest - job.rows, job.rows / (tallest - 1));
  const int64_t tall = (job.rows - shorter * (tallest - 1)) / tallest;
  const int64_t covered = tall * tallest + shorter * (tallest - 1);
  const int64_t step = std::min<int64_t>(64, Vectors * vector_bytes / tiles + 1);
  const std::byte* upcoming = job.weights + job.quad_count * Vectors * vector_bytes;
  if (tall > 0) run_tiles<Dot, tallest, Vectors>(job, 0, tall, step, upcoming);
  if (shorter > 0)
    run_tiles<Dot, tallest - 1, Vectors>(job, tall * tallest, shorter, step, upcoming);
  if (covered < job.rows) run_tiles<Dot, 1, Vectors>(job, covered, job.rows - covered, 0, upcoming);
}

PanelKernel panel_kernel(int vectors) {
  return with_dot([&]<class Dot>(Dot) -> PanelKernel {
    if constexpr (has_masks) {
      if (vectors > 2) return vectors == 3 ? run_panel<Dot, 3> : run_panel<Dot, 4>;
    }
    return vectors == 1 ? run_panel<Dot, 1> : run_panel<Dot, 2>;
  });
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

}  // namespace forerun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace forerun::kernels {

PanelKernel panel_kernel(int vectors) { return FORERUN_DISPATCH(panel_kernel)(vectors); }

void sum_panel(const std::byte* weights, int vectors, int64_t quads, int32_t* sums) {
  FORERUN_DISPATCH(sum_panel)(weights, vectors, quads, sums);
}

}  // namespace forerun::kernels
#endif
