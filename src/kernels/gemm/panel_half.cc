// The panel product on AVX-512's bfloat16 dot products.

#include "kernels/gemm/panel.h"

#define HWY_TARGET_INCLUDE "kernels/gemm/panel_half.cc"
#include <hwy/foreach_target.h>

#include "kernels/gemm/panel-inl.h"

#if HWY_TARGET == HWY_AVX3
HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE {
namespace {

HWY_INLINE auto narrow(Vector low, Vector high) {
  hn::Vec<hn::ScalableTag<uint16_t>> halves;
  asm("vcvtne2ps2bf16 %1, %2, %0" : "=v"(halves.raw) : "v"(low.raw), "v"(high.raw));
  return halves;
}

void narrow_rows(const float* a, const int64_t* a_rows, int64_t rows, int64_t depth, uint16_t* to,
                 int64_t to_stride) {
  constexpr hn::ScalableTag<uint16_t> words;
  const int64_t rest = depth % (2 * lanes), whole = depth - rest;
  for (int64_t row = 0; row < rows; ++row, to += to_stride) {
    const float* from = a + a_rows[row];
    for (int64_t k = 0; k < whole; k += 2 * lanes) {
      hn::StoreU(narrow(load(from + k), load(from + k + lanes)), words, to + k);
    }
    if (rest == 0) continue;
    const Vector low = load_first(from + whole, std::min(rest, lanes));
    const Vector high = rest > lanes ? load_first(from + whole + lanes, rest - lanes) : low;
    store_first(narrow(low, high), words, to + whole, rest);
  }
}

void pair_rows(const float* from, int64_t stride, int64_t rows, int64_t length, float* to) {
  const hn::RebindToSigned<Floats> words;
  const auto order = hn::Iota(words, 0) * hn::Set(words, 0x10001) + hn::Set(words, lanes << 16);
  for (int64_t row = 0; row < rows; row += 2, from += 2 * stride, to += length) {
    for (int64_t at = 0; at < length; at += lanes) {
      const int64_t count = std::min(lanes, length - at);
      const Vector second = row + 1 < rows ? load_some(from + stride + at, count) : splat(0);
      const auto pairs =
          _mm512_permutexvar_epi16(order.raw, narrow(load_some(from + at, count), second).raw);
      store_some(Vector{_mm512_castsi512_ps(pairs)}, to + at, count);
    }
  }
}

}  // namespace

constexpr HalfKernels half{
    {lanes, lanes* tiling::most_vectors, tiling::folds,
     tiling::multiply<tiling::BFloat16Words, false>, tiling::multiply<tiling::BFloat16Words, true>},
    narrow_rows,
    pair_rows};

}  // namespace forerun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
namespace forerun::kernels {

const HalfKernels* half_kernels() {
#if HWY_TARGETS & HWY_AVX3
  if (active_isa() == Isa::avx512 && __builtin_cpu_supports("avx512bf16")) return &N_AVX3::half;
#endif
  return nullptr;
}

}  // namespace forerun::kernels
#endif
