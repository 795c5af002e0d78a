// One trait for each format of floats, which reads and writes a row of a compressed panel.

#if defined(FORERUN_KERNELS_COMPRESSED_FORMATS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FORERUN_KERNELS_COMPRESSED_FORMATS_INL_H
#undef FORERUN_KERNELS_COMPRESSED_FORMATS_INL_H
#else
#define FORERUN_KERNELS_COMPRESSED_FORMATS_INL_H
#endif

#include <algorithm>

#include "kernels/compressed/product.h"
#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE::compressed {

inline constexpr int64_t width = 2 * lanes;
inline constexpr hn::RebindToUnsigned<Floats> unsigned_words;

struct Row {
  HWY_INLINE Row() = default;  // An implicit one would lack the target, which NEON's vectors need.
  HWY_INLINE Row(Vector low, Vector high) : at{low, high} {}

  Vector at[2];
};

// `= {}` would not do: it leaves NEON's vectors undefined.
HWY_INLINE void set_to_zero(Row& row) { row = {splat(0), splat(0)}; }
template <class T, size_t Count>
HWY_INLINE void set_to_zero(T (&all)[Count]) {
#pragma GCC unroll 8
  for (T& each : all) set_to_zero(each);
}

HWY_INLINE hn::Vec<decltype(unsigned_words)> load_words(const std::byte* from) {
  return hn::LoadU(unsigned_words, reinterpret_cast<const uint32_t*>(from));
}

struct Float32Rows {
  static constexpr int64_t bytes = 4 * width;
  static HWY_INLINE Row read(const std::byte* from) {
    const auto* values = reinterpret_cast<const float*>(from);
    return {load(values), load(values + lanes)};
  }
  static HWY_INLINE void write(Row row, std::byte* to) {
    for (int v = 0; v < 2; ++v) store(row.at[v], reinterpret_cast<float*>(to) + v * lanes);
  }
};

struct Float16Rows {
  static constexpr int64_t bytes = 2 * width;
  static constexpr hn::Rebind<hwy::float16_t, Floats> halves{};
  static HWY_INLINE Row read(const std::byte* from) {
    const auto* values = reinterpret_cast<const hwy::float16_t*>(from);
    return {hn::PromoteTo(floats, hn::LoadU(halves, values)),
            hn::PromoteTo(floats, hn::LoadU(halves, values + lanes))};
  }
  static HWY_INLINE void write(Row row, std::byte* to) {
    auto* values = reinterpret_cast<hwy::float16_t*>(to);
    for (int v = 0; v < 2; ++v) {
      hn::StoreU(hn::DemoteTo(halves, row.at[v]), halves, values + v * lanes);
    }
  }
};

// Each word holds a lane of both vectors, so that a shift and a mask widen them.
struct BFloat16Rows {
  static constexpr int64_t bytes = 2 * width;
  static HWY_INLINE auto upper_half() { return hn::Set(unsigned_words, 0xffff0000U); }
  static HWY_INLINE Row read(const std::byte* from) {
    const auto pairs = load_words(from);
    return {hn::BitCast(floats, hn::ShiftLeft<16>(pairs)),
            hn::BitCast(floats, pairs & upper_half())};
  }
  static HWY_INLINE void write(Row row, std::byte* to) {
    const auto low = hn::ShiftRight<16>(hn::BitCast(unsigned_words, row.at[0]));
    const auto high = hn::BitCast(unsigned_words, row.at[1]) & upper_half();
    hn::StoreU(low | high, unsigned_words, reinterpret_cast<uint32_t*>(to));
  }
};

// Calls `body` with the trait of a format of floats.
template <class Body>
HWY_INLINE auto with_rows(WeightFormat format, const Body& body) {
  if (format == WeightFormat::bfloat16) return body(BFloat16Rows());
  if (format == WeightFormat::float16) return body(Float16Rows());
  return body(Float32Rows());
}

// The scales and zero points of a block of integers.
struct BlockHeader {
  HWY_INLINE BlockHeader(const CompressedLayout& layout, const std::byte* at) {
    with_rows(
        layout.scale_format, [&](auto rows) HWY_ATTR __attribute__((always_inline)) {
          scales = rows.read(at);
          zeros = layout.has_zeros ? rows.read(at + rows.bytes)
                                   : Row{splat(layout.zero), splat(layout.zero)};
        });
  }

  Row scales, zeros;
};

// Copies one group of a row of A, with zeros past its end. Gives 0, or NaN if one is not finite.
HWY_INLINE Vector read_group(const CompressedProduct& p, int64_t row, int64_t start, int64_t count,
                             float* to) {
  const int64_t depth = p.matrix.layout.depth;
  Vector poison = splat(0);
  for (int64_t at = 0; at < count; at += lanes) {
    const int64_t some = std::min(lanes, depth - start - at);
    const Vector value = some > 0 ? load_some(p.a + row * depth + start + at, some) : splat(0);
    store(value, to + at);
    poison = hn::MulAdd(value, splat(0), poison);
  }
  return poison;
}

// Vector v of one line of a group of integers, whose first line is at `first`.
HWY_INLINE auto load_line(const std::byte* first, int64_t plane_bytes, int64_t line, int v) {
  constexpr int64_t planes = CompressedLayout::planes_of_integers;
  return load_words(first + line % planes * plane_bytes + 4 * (line / planes * width + v * lanes));
}

// Calls visit(header, index of the group, its first line) for each group of a panel of integers.
template <int Bits, class Visit>
HWY_INLINE void for_each_group(const CompressedMatrix& matrix, const CompressedOffsets& offsets,
                               int64_t group, int64_t panel, const Visit& visit) {
  const CompressedLayout layout = matrix.layout;
  const int64_t step = group * Bits / 8 * width / CompressedLayout::planes_of_integers;
  const int64_t header_bytes = offsets.header_bytes;
  const std::byte* lines = matrix.data + offsets.line(panel, 0);
  const std::byte* at = matrix.data + offsets.header(panel, 0);
  int64_t index = 0;
  for (const std::byte* const end = at + offsets.blocks * header_bytes; at < end;
       at += header_bytes) {
    const BlockHeader header(layout, at);
    for (int64_t left = layout.block; left > 0; left -= group, lines += step)
      visit(header, index++, lines);
  }
}

// Writes the sums of one row and one panel to the result, with all but the activation.
HWY_INLINE void finish_row(const CompressedProduct& p, int64_t row, int64_t panel, Row sums) {
  const int64_t columns = p.matrix.layout.columns;
#pragma GCC unroll 2
  for (int v = 0; v < 2; ++v) {
    const int64_t column = panel * width + v * lanes, count = std::min(lanes, columns - column);
    if (count <= 0) return;
    Vector sum = sums.at[v];
    if (p.matrix.scales != nullptr) sum *= load_some(p.matrix.scales + column, count);
    if (p.bias != nullptr) sum += load_some(p.bias + column, count);
    if (p.residual != nullptr) sum += load_some(p.residual + row * columns + column, count);
    store_some(sum, p.c + row * columns + column, count);
  }
}

}  // namespace forerun::kernels::HWY_NAMESPACE::compressed
HWY_AFTER_NAMESPACE();

#endif
