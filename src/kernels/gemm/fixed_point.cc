#include "kernels/gemm/fixed_point.h"

#define HWY_TARGET_INCLUDE "kernels/gemm/fixed_point.cc"
#include <hwy/foreach_target.h>

#include "kernels/gemm/panel-inl.h"

#if HWY_TARGET == HWY_AVX3
HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE::fixed_point {
namespace {

constexpr hn::RebindToSigned<Floats> words;
constexpr hn::Repartition<uint16_t, Floats> shorts;

struct ScaledWords {
  static constexpr bool sums_floats = true;
  static HWY_INLINE Vector add(Vector a, Vector b, Vector sum) {
    asm("vpdpwssd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    return sum;
  }
  static HWY_INLINE Vector real(Vector sum, float scale) {
    return hn::ConvertTo(floats, hn::BitCast(words, sum)) * splat(scale);
  }
};

// What brings numbers with this sum of squares to the full length.
HWY_INLINE Vector gain_for(Vector squares) {
  // Squares that are too small to count cannot add up to this.
  constexpr float length = 32700, least = 1e-32F;
  return splat(length) / hn::Sqrt(squares + splat(least));
}

// The low half of each lane is the nearest whole number.
HWY_INLINE auto rounded(Vector x, Vector gain) {
  return hn::BitCast(shorts, hn::MulAdd(x, gain, splat(0x1.8p23F)));
}

template <int Rows>
HWY_INLINE void round_some(const float* from, int64_t from_stride, int64_t depth, float* to,
                           int64_t to_stride) {
  const int64_t pairs = FixedPointKernels::words(depth) - 1;
  Vector squares[Rows];
#pragma GCC unroll 8
  for (Vector& sums : squares) sums = splat(0);
  for (int64_t k = 0; k < depth; k += lanes) {
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) {
      const Vector x = load_first(from + r * from_stride + k, std::min(lanes, depth - k));
      squares[r] = hn::MulAdd(x, x, squares[r]);
    }
  }
  HWY_ALIGN float gains[lanes], scales[lanes];
  tiling::add_across(squares, gains);
  store(gain_for(load(gains)), gains);
  store(splat(1) / load(gains), scales);
  for (int64_t k = 0; k < depth; k += 2 * lanes) {
    const int64_t low = std::min(lanes, depth - k),
                  high = std::clamp<int64_t>(depth - k - lanes, 0, lanes);
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) {
      const float* const x = from + r * from_stride + k;
      const Vector gain = splat(gains[r]);
      const auto halves = hn::ConcatEven(shorts, rounded(load_first(x + lanes, high), gain),
                                         rounded(load_first(x, low), gain));
      store_first(hn::BitCast(floats, halves), to + r * to_stride + k / 2,
                  std::min(lanes, pairs - k / 2));
    }
  }
#pragma GCC unroll 8
  for (int r = 0; r < Rows; ++r) to[r * to_stride + pairs] = scales[r];
}

void round_rows(const float* from, int64_t from_stride, int64_t rows, int64_t depth, float* to,
                int64_t to_stride) {
  int64_t row = 0;
  for (; row + 8 <= rows; row += 8)
    round_some<8>(from + row * from_stride, from_stride, depth, to + row * to_stride, to_stride);
  for (; row + 2 <= rows; row += 2)
    round_some<2>(from + row * from_stride, from_stride, depth, to + row * to_stride, to_stride);
  if (row < rows) round_some<1>(from + row * from_stride, 0, depth, to + row * to_stride, 0);
}

void round_panel(const float* from, int64_t depth, int64_t width, float* to) {
  const int64_t pairs = FixedPointKernels::words(depth) - 1;
  for (int64_t column = 0; column < width; column += lanes) {
    const auto row = [&](int64_t k) HWY_ATTR {
      return k < depth ? load(from + k * width + column) : splat(0);
    };
    // A batch norm may leave weights whose squares are out of range.
    Vector largest = splat(1e-30F), squares = splat(0);
    for (int64_t k = 0; k < depth; ++k) largest = hn::Max(largest, hn::Abs(row(k)));
    const Vector to_unit = splat(1) / largest;
    for (int64_t k = 0; k < depth; ++k)
      squares = hn::MulAdd(row(k) * to_unit, row(k) * to_unit, squares);
    const Vector gain = gain_for(hn::Max(squares, splat(1))) * to_unit;
    for (int64_t pair = 0; pair < pairs; ++pair) {
      const auto second = hn::ShiftLeft<16>(hn::BitCast(words, rounded(row(2 * pair + 1), gain)));
      const auto both = hn::OddEven(hn::BitCast(shorts, second), rounded(row(2 * pair), gain));
      store(hn::BitCast(floats, both), to + pair * width + column);
    }
    // A weight that is not finite makes the scale NaN.
    store(hn::MulAdd(squares, splat(0), splat(1) / gain), to + pairs * width + column);
  }
}

void widen_panel(const float* from, int64_t depth, int64_t width, float* to) {
  const float* const scales = from + (FixedPointKernels::words(depth) - 1) * width;
  for (int64_t k = 0; k < depth; ++k) {
    for (int64_t column = 0; column < width; column += lanes) {
      const auto both = hn::BitCast(words, load(from + k / 2 * width + column));
      const auto one = hn::ShiftRight<16>(k % 2 == 0 ? hn::ShiftLeft<16>(both) : both);
      store(hn::ConvertTo(floats, one) * load(scales + column), to + k * width + column);
    }
  }
}

}  // namespace

constexpr FixedPointKernels table{round_rows, round_panel, widen_panel,
                                  tiling::multiply<ScaledWords, false>};

}  // namespace forerun::kernels::HWY_NAMESPACE::fixed_point
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
namespace forerun::kernels {

const FixedPointKernels* fixed_point_kernels() {
#if HWY_TARGETS & HWY_AVX3
  // Every processor with products of bfloat16 has VNNI.
  if (half_kernels() != nullptr) return &N_AVX3::fixed_point::table;
#endif
  return nullptr;
}

}  // namespace forerun::kernels
#endif
