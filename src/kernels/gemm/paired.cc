// For AVX2 and AVX-512, whose tiles gain only while their steps are in this order.
#include "kernels/gemm/paired.h"

#include <array>
#include <utility>

#include "core/sizes.h"
#include "kernels/cost.h"
#include "kernels/gemm/designed_weights.h"
#include "platform/processor.h"

#define HWY_TARGET_INCLUDE "kernels/gemm/paired.cc"
#include <hwy/foreach_target.h>

#include "kernels/gemm/paired_operands-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE::paired {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
namespace {

constexpr bool has_many_registers = HWY_TARGET <= HWY_AVX3;

// It holds the compiler to the order of the source, and each sum to its register.
HWY_INLINE void accumulate(Vector a, Vector b, Vector& sum) {
  auto raw = sum.raw;  // GCC would keep an array in memory whose element this named.
  asm volatile("vfmadd231ps %2, %1, %0" : "+v"(raw) : "v"(a.raw), "v"(b.raw));
  sum.raw = raw;
}

template <int Rows, int Vectors>
HWY_INLINE void add_term(const float* a, const float* b, Vector (&sums)[Rows][Vectors]) {
  Vector weights[Vectors];
#pragma GCC unroll 4
  for (int v = 0; v < Vectors; ++v) weights[v] = pinned(load(b + v * lanes));
#pragma GCC unroll 8
  for (int r = 0; r < Rows; ++r) {
    const Vector x = splat(a[r * ScaledRows::row_step]);
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) accumulate(x, weights[v], sums[r][v]);
  }
}

template <int Rows, int Vectors>
HWY_INLINE void add_pair(const float* a0, const float* a1, const float* b0, const float* b1,
                         Vector (&sums)[Rows][Vectors]) {
  Vector first[Vectors], second[Vectors];
#pragma GCC unroll 4
  for (int v = 0; v < Vectors; ++v) {
    first[v] = pinned(load(b0 + v * lanes));
    second[v] = pinned(load(b1 + v * lanes));
  }
#pragma GCC unroll 8
  for (int r = 0; r < Rows; ++r) {
    const Vector x0 = splat(a0[r * ScaledRows::row_step]), x1 = splat(a1[r * ScaledRows::row_step]);
    Vector factors[Vectors][2];
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) {
      factors[v][0] = pinned(x0 + second[v]);
      factors[v][1] = pinned(x1 + first[v]);
      if (has_many_registers) accumulate(factors[v][0], factors[v][1], sums[r][v]);
    }
#pragma GCC unroll 4
    for (int v = 0; v < Vectors && !has_many_registers; ++v)
      accumulate(factors[v][0], factors[v][1], sums[r][v]);
  }
}

// Some vectors of one stretch of a panel.
struct Strip {
  PanelProduct product;
  const float* corrections;
  int64_t fetched;  // The floats of `upcoming` for each step of a tile.
};

template <bool HasResidual, bool Clamps, int Rows, int Vectors>
HWY_INLINE void finish(const PanelProduct& p, const ScaledRows& rows, int64_t top,
                       Vector (&sums)[Rows][Vectors]) {
  const int64_t last = has_many_registers ? p.columns - (Vectors - 1) * lanes : lanes;
  const auto read = [&](const float* row, int v) HWY_ATTR {
    return v + 1 < Vectors || !has_many_registers ? load(row + v * lanes)
                                                  : load_first(row + v * lanes, last);
  };
  const Vector low = splat(p.low), high = splat(p.high);
  const float* const residual = p.residual;
  float* const c = p.c;
  Vector biases[Vectors], scales[Vectors];
#pragma GCC unroll 4
  for (int v = 0; v < Vectors; ++v) {
    biases[v] = p.bias != nullptr ? read(p.bias, v) : splat(0);
    scales[v] = p.scales != nullptr ? read(p.scales, v) : splat(1);
  }
#pragma GCC unroll 8
  for (int r = 0; r < Rows; ++r) {
    const int64_t at = rows.results[top + r];
    const Vector scale = splat(rows.scales[top + r]);
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) {
      const Vector start = HasResidual ? biases[v] + read(residual + at, v) : biases[v];
      Vector sum = hn::MulAdd(sums[r][v] * scale, scales[v], start);
      if constexpr (Clamps) sum = at_most(at_least(sum, low), high);
      v + 1 < Vectors || !has_many_registers ? store(sum, c + at + v * lanes)
                                             : store_first(sum, c + at + v * lanes, last);
    }
  }
}

// `count` tiles from row `top` on. The panel is `Width` vectors wide.
template <int Rows, int Vectors, int Width>
HWY_NOINLINE void multiply_tiles(Strip& strip, const ScaledRows& rows, int64_t top, int64_t count) {
  constexpr int64_t width = Width * lanes;
  const PanelProduct& p = strip.product;
  const bool clamps = p.low != -INFINITY || p.high != INFINITY;
  const int64_t depth = p.depth, fetched = strip.fetched;
  const float* upcoming = p.upcoming;
  for (; count > 0; --count, top += Rows) {
    Vector sums[Rows][Vectors];
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) {
      const Vector own = splat(rows.corrections[top + r]);
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v) {
        sums[r][v] = own + load(strip.corrections + v * lanes);
        if (v * lanes % 16 == 0)
          __builtin_prefetch((p.residual != nullptr ? p.residual : p.c) + rows.results[top + r] +
                             v * lanes);
      }
    }
    const float* const row = rows.data + rows.start(top);
    for_each_chunk(
        depth, [&](int64_t k, int64_t part) HWY_ATTR __attribute__((always_inline)) {
          if constexpr (!has_many_registers) {  // Their tile has no step to spare.
            __builtin_prefetch(upcoming, 0, 2);
            __builtin_prefetch(upcoming + fetched * lanes / 2, 0, 2);
            upcoming += fetched * lanes;
          }
          const float* b = p.b + k * width;
          for (const float *a = row + k * ScaledRows::woven, *const end = a + part; a < end;
               ++a, b += width) {
            if constexpr (has_many_registers) {
              __builtin_prefetch(upcoming, 0, 2);
              upcoming += fetched;
            }
            add_pair(a, a + part, b, b + part * width, sums);
#pragma GCC unroll 2
            for (int i = 2; i < parts; ++i) add_term(a + i * part, b + i * part * width, sums);
          }
        });
    for (int64_t k = depth - depth % parts; k < depth; ++k)
      add_term(row + ScaledRows::place(k), p.b + k * width, sums);
    if (p.residual != nullptr) {
      clamps ? finish<true, true>(p, rows, top, sums) : finish<true, false>(p, rows, top, sums);
    } else {
      clamps ? finish<false, true>(p, rows, top, sums) : finish<false, false>(p, rows, top, sums);
    }
  }
  strip.product.upcoming = upcoming;
}

template <int Vectors, int Width, int... Rows>
constexpr auto tiles_by_rows(std::integer_sequence<int, Rows...> /*heights*/) {
  return std::array{&multiply_tiles<Rows + 1, Vectors, Width>...};
}

// Gives false, and does nothing, if the columns cannot pair.
template <int Width>
bool multiply_panel(const PanelProduct& p, const ScaledRows& rows, float size) {
  constexpr int vectors = Width == 3 ? 3 : 2,
                tallest = has_many_registers ? 18 / vectors / 2 * 2 : ScaledRows::woven;
  static constexpr auto by_rows =
      tiles_by_rows<vectors, Width>(std::make_integer_sequence<int, tallest>());
  HWY_ALIGN float corrections[Width * lanes];
  if (!survey_columns<Width>(p, size, corrections)) return false;
  // The first tiles are `tall` and the others `low`. Woven rows stay together.
  const int64_t count = divide_up(rows.count, tallest);
  const int64_t tall = has_many_registers ? rows.count / count + 1 : tallest,
                talls = has_many_registers ? rows.count % count : count - 1,
                low = (rows.count - talls * tall) / (count - talls);
  const int64_t steps = count * (Width / vectors) * (p.depth / parts);
  const float* upcoming = p.upcoming;
  for (int64_t first = 0; first < p.columns; first += vectors * lanes) {
    Strip strip{
        p, corrections + first,
        std::min(has_many_registers ? lanes : lanes / 2, divide_up(p.upcoming_count, steps))};
    strip.product.take_columns(first, std::min(vectors * lanes, p.columns - first));
    strip.product.b += first;
    strip.product.upcoming = upcoming;
    if (talls > 0) by_rows[tall - 1](strip, rows, 0, talls);
    by_rows[low - 1](strip, rows, talls * tall, count - talls);
    upcoming = strip.product.upcoming;
  }
  return true;
}

void multiply_stretch(PanelProduct& p, int64_t width, int64_t count, const ScaledRows& rows,
                      float size) {
  PanelProduct joined = p;
  joined.depth *= std::ssize(p.segments);
  bool is_paired = false;
  if (rows.count > 0 && p.fold == 1) {
    if constexpr (has_many_registers) {
      if (width == 4 * lanes) is_paired = multiply_panel<4>(joined, rows, size);
      if (width == 3 * lanes) is_paired = multiply_panel<3>(joined, rows, size);
    }
    if ((has_many_registers ? width : p.columns) == 2 * lanes)
      is_paired = multiply_panel<2>(joined, rows, size);
  }
  if (is_paired) {
    p.a_rows = rows.other_a;
    p.c_rows = rows.other_c;
    p.upcoming = nullptr;
    count = rows.others;
  }
  if (count > 0) panel_kernels().multiply(p, count);
}

// The depth of a product as stretches: parts of a long segment, or several short segments.
class Stretches {
 public:
  explicit Stretches(const PanelProduct& whole)
      : whole_(whole), cuts_(divide_up(whole.depth, longest_stretch)) {
    const std::span<const Segment> all = whole.segments;
    const auto has_gap = [&](const Segment& one, const Segment& next) {
      return next.b != one.b + whole.depth;
    };
    const int64_t most = std::ranges::adjacent_find(all, has_gap) != all.end()
                             ? 1
                             : std::clamp<int64_t>(longest_stretch / whole.depth, 1, most_joined);
    joined_ = divide_up(std::ssize(all), divide_up(std::ssize(all), most));
  }

  int64_t count() const { return cuts_ * divide_up(std::ssize(whole_.segments), joined_); }
  int64_t row_of_b(int64_t index) const {
    return whole_.segments[index / cuts_ * joined_].b + start_of(index % cuts_);
  }
  // Its B starts at that row. It is valid until the next call.
  PanelProduct product(int64_t index) {
    const int64_t first = index / cuts_ * joined_, k = start_of(index % cuts_);
    const int64_t segments = std::min(joined_, std::ssize(whole_.segments) - first);
    PanelProduct p = whole_;
    p.depth = start_of(index % cuts_ + 1) - k;
    for (int64_t i = 0; i < segments; ++i)
      segments_[i] = {whole_.segments[first + i].a + k, i * p.depth};
    p.segments = {segments_, static_cast<size_t>(segments)};
    p.take_stretch(index == 0, index + 1 == count());
    return p;
  }

 private:
  static constexpr int64_t most_joined = 16;

  int64_t start_of(int64_t cut) const {
    return std::min(whole_.depth, divide_up(whole_.depth, chunk) * cut / cuts_ * chunk);
  }

  const PanelProduct& whole_;
  int64_t cuts_, joined_;
  Segment segments_[most_joined];
};

}  // namespace

void multiply(const PanelProduct& whole, int64_t count, const PanelSource& source, int64_t first,
              int64_t end, FunctionRef<void(int64_t)> complete) {
  Stretches stretches(whole);
  HWY_ALIGN float room[longest_stretch * 2 * lanes];
  ScaledRows rows;
  for (int64_t step = 0; step < stretches.count(); ++step) {
    const PanelProduct stretch = stretches.product(step);
    const int64_t row = stretches.row_of_b(step),
                  depth = stretch.depth * std::ssize(stretch.segments);
    const bool is_last = step + 1 == stretches.count();
    rows.pack(stretch, count, source.size);
    for (int64_t index = first; index < end; ++index) {
      const PanelLayout::Panel panel = source.panel(index);
      PanelProduct p = stretch;
      p.take_columns(panel.first, panel.columns);
      p.fold = panel.fold;
      p.b = source.read(index, row, depth, room);
      p.upcoming =
          static_cast<const float*>(index + 1 < end ? source.locate(index + 1, row)
                                    : is_last       ? source.locate(end, 0)
                                              : source.locate(first, stretches.row_of_b(step + 1)));
      p.upcoming_count = depth * panel.width;
      multiply_stretch(p, panel.width, count, rows, source.size);
      if (is_last) complete(index);
    }
  }
}
#else
void multiply(const PanelProduct& /*whole*/, int64_t /*count*/, const PanelSource& /*source*/,
              int64_t /*first*/, int64_t /*end*/, FunctionRef<void(int64_t)> /*complete*/) {}
#endif

// The root mean square of normal numbers, by way of their magnitudes, which an outlier moves less.
void measure_columns(const float* b, int64_t depth, int64_t width, float* sizes) {
  const Vector share = splat(1.25F / static_cast<float>(depth));
  for (int64_t at = 0; at < width; at += lanes) {
    Vector sum = splat(0);
    for (int64_t k = 0; k < depth; ++k) sum += hn::Abs(load(b + k * width + at)) * share;
    store(sum, sizes + at);
  }
}

void balance_panel(float* b, int64_t depth, PanelLayout::Panel panel, float* scales) {
  const int64_t width = panel.width;
  float gains[4 * lanes];
  measure_columns(b, depth, width, gains);
  for (int64_t at = 0; at < panel.columns; ++at) {
    if (gains[at] > 1e-25F && gains[at] < 1e6F)
      scales[at] = near_root(gains[at], 1) / balanced_size;
    gains[at] = 1 / scales[at];
  }
  for (const float* const end = b + depth * width; b < end; b += width) {
    for (int64_t at = 0; at < width; at += lanes) store(load(b + at) * load(gains + at), b + at);
  }
}

}  // namespace forerun::kernels::HWY_NAMESPACE::paired
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace forerun::kernels {

// Scaling a row and surveying a column must each be repaid by many of the other.
double paired_cycles(int64_t rows, int64_t depth, int64_t columns) {
  // Fewer rows end before the next panel has been fetched.
  const int64_t least_rows = active_isa() == Isa::avx512 ? 48 : 64;
  if (!has_spare_adders() || active_isa() == Isa::sse4 || rows < least_rows || depth == 0 ||
      columns == 0)
    return INFINITY;
  const auto share = [](double cycles, int64_t among) {
    return cycles / static_cast<double>(among);
  };
  const int64_t lanes = panel_kernels().lanes, padded = round_up(columns, lanes);
  const double tile =
      active_isa() == Isa::avx512 ? cycles::paired_of_three : cycles::paired_of_four;
  const double whole = tile + share(cycles::scale_row, padded / lanes) +
                       share(cycles::survey_column, std::min(rows, block_rows)) +
                       share(cycles::paired_tile_start, depth);
  return share(whole * static_cast<double>(padded), columns);
}

bool pairing_pays(int64_t rows, int64_t depth, int64_t columns) {
  constexpr double least_gain = 0.94;  // It gains less while another thread shares the core.
  return paired_cycles(rows, depth, columns) < least_gain * cycles::multiply_add;
}

float size_for_pairing(const float* panel, int64_t depth, int64_t width) {
  const std::span weights(panel, depth * width);
  const auto is_whole = [](float weight) { return weight == std::floor(weight); };
  if (looks_designed(std::as_bytes(weights)) || std::ranges::all_of(weights, is_whole)) return 0;
  float sizes[64];
  FORERUN_DISPATCH(paired::measure_columns)(panel, depth, width, sizes);
  std::replace_if(
      sizes, sizes + width, [](float size) { return std::isnan(size); }, 0);
  std::nth_element(sizes, sizes + width / 2, sizes + width);
  return sizes[width / 2] > 1e-6F && sizes[width / 2] < 1e3F ? sizes[width / 2] : 0;
}

void balance_columns(const PanelLayout& layout, float* packed, float* scales, Workers workers) {
  std::fill_n(scales, layout.columns(), 1.0F);
  workers.for_shares(layout.panels(), layout.depth() * layout.widest(),
                     [&](int64_t index, int64_t end, int /*part*/) {
                       for (; index < end; ++index) {
                         const PanelLayout::Panel panel = layout.panel(index);
                         if (panel.fold != 1) continue;
                         FORERUN_DISPATCH(paired::balance_panel)
                         (packed + panel.first * layout.depth(), layout.depth(), panel,
                          scales + panel.first);
                       }
                     });
}

void multiply_paired(const PanelProduct& product, int64_t rows, const PanelSource& source,
                     int64_t first, int64_t end, FunctionRef<void(int64_t)> complete) {
  FORERUN_DISPATCH(paired::multiply)(product, rows, source, first, end, complete);
}

}  // namespace forerun::kernels
#endif
