// Turns the sums of an integer product into its results: whole numbers, floats or bytes.

#if defined(FORERUN_KERNELS_INTEGER_FINISH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FORERUN_KERNELS_INTEGER_FINISH_INL_H
#undef FORERUN_KERNELS_INTEGER_FINISH_INL_H
#else
#define FORERUN_KERNELS_INTEGER_FINISH_INL_H
#endif

#include <algorithm>

#include "kernels/elementwise/activation.h"
#include "kernels/integer/bytes-inl.h"
#include "kernels/integer/tile.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE {

constexpr bool has_masks = HWY_TARGET <= HWY_AVX3;

// The bytes of one row of a tile.
template <int Vectors>
constexpr hn::CappedTag<uint8_t, (Vectors == 3 ? 4 : Vectors) * lanes> row_bytes;

// Four vectors narrow at a time, be they of one row or of several.
template <int Vectors>
constexpr int rows_together = Vectors == 3 ? 1 : 4 / Vectors;

// Stores the first `count` of those rows. `steps` gives a vector of a row.
template <int Vectors>
HWY_INLINE void store_rows(const Narrowing& narrowing, const auto& steps, int64_t count, uint8_t* y,
                           int64_t stride, int64_t columns) {
  constexpr int slots = 4 / rows_together<Vectors>;
  Four<Words> all = four_times(hn::Zero(words));
#pragma GCC unroll 4
  for (int slot = 0; slot < 4; ++slot) {
    const int row = slot / slots, v = slot % slots;
    all.at[slot] = slot == 0 || (row < count && v < Vectors) ? steps(row, v) : all.at[0];
  }
  HWY_ALIGN uint8_t packed[vector_bytes];
  hn::Store(narrowing.in_order(all), bytes, packed);
#pragma GCC unroll 4
  for (int row = 0; row < rows_together<Vectors>; ++row, y += stride) {
    if (row >= count) break;
    store_first(hn::Load(row_bytes<Vectors>, packed + row * slots * lanes), row_bytes<Vectors>, y,
                columns);
  }
}

// Writes results of 32 bits from `y` on, `columns` of them in each row. Those that are rounded late
// are floats, from levels that are known.
template <int Vectors, bool IsLate = false>
HWY_INLINE void write_wide(const PanelJob& job, const PanelRows& rows, int64_t first, int64_t count,
                           const int32_t* sums, int32_t* y, int64_t stride, int64_t columns) {
  const int64_t last_columns = columns - (Vectors - 1) * lanes;
  const int64_t last_added = job.columns - (Vectors - 1) * lanes, added_stride = job.y_stride;
  const float* added =
      job.adds_floats ? static_cast<const float*>(rows.residual) + first * added_stride : nullptr;
  const int64_t step = job.row_step;
  const int32_t zero_offset = job.zero_offset;
  const uint8_t* const zeros = IsLate ? nullptr : rows.zeros;
  const float* const row_scales = IsLate ? nullptr : rows.scales;
  const bool real = IsLate || job.dtype == DType::float32,
             clamps = !IsLate && job.activation.kind == Function::clamp;
  const Vector low = splat(job.activation.alpha), high = splat(job.activation.beta);
  Vector scales[Vectors], biases[Vectors];
  Words column_sums[Vectors];
#pragma GCC unroll 4
  for (int v = 0; v < Vectors; ++v) {
    scales[v] = load(job.scales + v * lanes);
    biases[v] = load(job.biases + v * lanes);
    column_sums[v] = hn::LoadU(words, job.column_sums + v * lanes);
  }
  for (int64_t own = first * step; count-- > 0; own += step, y += stride) {
    const int32_t zero = zeros != nullptr ? zeros[own] - zero_offset : 0;
    const Vector row_scale = splat(row_scales != nullptr ? row_scales[own] : 1);
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v, sums += lanes) {
      Words sum = hn::Load(words, sums);
      if (zero != 0) sum = sum - hn::Set(words, zero) * column_sums[v];
      if (real) {
        Vector x = hn::MulAdd(hn::ConvertTo(floats, sum) * row_scale, scales[v], biases[v]);
        if (added != nullptr)
          x += load_some(added + v * lanes, v + 1 < Vectors ? lanes : last_added);
        sum = hn::BitCast(words, clamps ? at_most(at_least(x, low), high) : x);
      }
      store_first(sum, words, y + v * lanes, v + 1 < Vectors ? lanes : last_columns);
    }
    if (added != nullptr) added += added_stride;
  }
}

// The next three finish `count` rows from `first` on, whose sums lie in memory.

template <int Vectors>
HWY_NOINLINE void finish_wide(const PanelJob& job, const PanelRows& rows, int64_t first,
                              int64_t count, const int32_t* sums) {
  write_wide<Vectors>(job, rows, first, count, sums,
                      static_cast<int32_t*>(rows.y) + first * job.y_stride, job.y_stride,
                      job.columns);
}

// So many rows repay a call of their activation.
constexpr int late_rows = 32;

template <int Vectors>
HWY_NOINLINE void finish_late(const PanelJob& job, const PanelRows& rows, int64_t first,
                              int64_t count, const int32_t* sums) {
  constexpr int64_t width = Vectors * lanes;
  const Narrowing narrowing({}, flip_of(job.dtype));
  const int64_t columns = job.columns, stride = job.y_stride;
  uint8_t* y = static_cast<uint8_t*>(rows.y) + first * stride;
  HWY_ALIGN float real[late_rows * width];
  for (int64_t done = 0; done < count; done += late_rows) {
    const int64_t part = std::min<int64_t>(late_rows, count - done);
    write_wide<Vectors, true>(job, rows, first + done, part, sums + done * width,
                              reinterpret_cast<int32_t*>(real), width, width);
    activate(job.activation, real, part, width, width);
    auto rounders = four_times(LateRounder::at(job.late, job.late_stride));
#pragma GCC unroll 4
    for (int v = 1; v < Vectors; ++v)
      rounders.at[v] = LateRounder::at(job.late + v * lanes, job.late_stride);
    for (int64_t top = 0; top < part; top += rows_together<Vectors>) {
      const auto levels = [&](int row, int v) __attribute__((always_inline)) HWY_ATTR {
        return rounders.at[v](load(real + (top + row) * width + v * lanes));
      };
      store_rows<Vectors>(narrowing, levels, part - top, y + (done + top) * stride, stride,
                          columns);
    }
  }
}

template <int Vectors>
HWY_NOINLINE void finish_bytes(const PanelJob& job, const PanelRows& rows, int64_t first,
                               int64_t count, const int32_t* sums) {
  constexpr hn::Rebind<uint8_t, Floats> narrow;
  const Narrowing narrowing(job.levels, flip_of(job.dtype));
  const ResidualSum sum = job.sum ? *job.sum : ResidualSum{-255, 255};
  const FixedAdder add_fixed(sum.fixed.value_or(FixedSum()));
  const auto flip = hn::Set(narrow, job.residual_flip);
  const int64_t columns = job.columns, stride = job.y_stride;
  const auto* residual = static_cast<const uint8_t*>(rows.residual);
  auto* y = static_cast<uint8_t*>(rows.y);
  Vector scales[Vectors], biases[Vectors];
#pragma GCC unroll 4
  for (int v = 0; v < Vectors; ++v) {
    scales[v] = load(job.scales + v * lanes);
    biases[v] = load(job.biases + v * lanes);
  }
  const auto add = [&](Vector product, Words other) __attribute__((always_inline)) HWY_ATTR {
    if (sum.fixed) return add_fixed(nearest(product), other);
    const Vector rest =
        hn::MulAdd(hn::ConvertTo(floats, other), splat(sum.residual_gain), splat(sum.offset));
    return nearest(hn::MulAdd(sum.rounds ? hn::Round(product) : product, splat(sum.gain), rest));
  };
  for (int64_t at = first * stride; count-- > 0; at += stride, sums += Vectors * lanes) {
    const auto steps = [&](int /*row*/, int v) __attribute__((always_inline)) HWY_ATTR {
      const Vector exact = hn::ConvertTo(floats, hn::Load(words, sums + v * lanes));
      const Vector product = hn::Min(
          hn::Max(hn::MulAdd(exact, scales[v], biases[v]), splat(sum.lowest)), splat(sum.highest));
      if (residual == nullptr) return nearest(product);
      const auto other = v + 1 < Vectors
                             ? hn::LoadU(narrow, residual + at + v * lanes)
                             : load_first(narrow, residual + at + v * lanes, columns - v * lanes);
      return add(product, hn::PromoteTo(words, other ^ flip));
    };
    store_rows<Vectors>(narrowing, steps, 1, y + at, stride, columns);
  }
}

template <int Vectors>
PanelFinisher finisher_of(const PanelJob& job) {
  if (job.late != nullptr) return finish_late<Vectors>;
  return is_byte(job.dtype) ? finish_bytes<Vectors> : finish_wide<Vectors>;
}

// Requantises from the registers.
template <int Rows, int Vectors>
HWY_INLINE void finish_plain(const PanelJob& job, const PanelRows& rows, int64_t first,
                             const Words (&sums)[Rows][Vectors]) {
  const Narrowing narrowing(job.levels, flip_of(job.dtype));
  const int64_t columns = has_masks ? job.columns : Vectors * lanes, stride = job.y_stride;
  uint8_t* y = static_cast<uint8_t*>(rows.y) + first * stride;
  Vector scales[Vectors], biases[Vectors];
#pragma GCC unroll 4
  for (int v = 0; v < Vectors; ++v) {
    scales[v] = load(job.scales + v * lanes);
    biases[v] = load(job.biases + v * lanes);
  }
#pragma GCC unroll 8
  for (int top = 0; top < Rows; top += rows_together<Vectors>) {
    const auto steps = [&](int row, int v) __attribute__((always_inline)) HWY_ATTR {
      return nearest(hn::MulAdd(hn::ConvertTo(floats, sums[top + row][v]), scales[v], biases[v]));
    };
    store_rows<Vectors>(narrowing, steps, Rows - top, y + top * stride, stride, columns);
  }
}

}  // namespace forerun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
