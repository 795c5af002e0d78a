#include "kernels/integer/large_quads.h"

#include <algorithm>
#include <bit>

#define HWY_TARGET_INCLUDE "kernels/integer/large_quads.cc"
#include <hwy/foreach_target.h>

#include "kernels/integer/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE {

// A bit for each quad that is not zero.
HWY_INLINE uint64_t marked_quads(Shorts marks) {
  uint8_t bits[8] = {};
  hn::StoreMaskBits(words, hn::BitCast(words, marks) != hn::Zero(words), bits);
  return std::bit_cast<uint64_t>(bits);
}

bool find_large_quads(const PanelRows& rows, int64_t quads, int64_t run_quads,
                      std::span<LargeQuad> list) {
  size_t found = 0;
  for (int32_t row = 0; row < rows.count; ++row) {
    for (int64_t run = 0; run < quads; run += run_quads) {
      const uint8_t* const x = rows.x + rows.pixels[row] + rows.quads[run];
      for (int64_t done = 0; done < run_quads; done += lanes) {
        const int64_t at = std::min(done, run_quads - lanes);  // The last vector overlaps.
        const Shorts sums = multiply_pairs(load_quads(x + 4 * at), hn::Set(words, 0x01010101));
        const auto is_large = sums > hn::Set(shorts, 256);
        if (HWY_LIKELY(hn::AllFalse(shorts, is_large))) continue;
        if (found + lanes >= list.size()) return false;
        for (uint64_t left = marked_quads(hn::VecFromMask(shorts, is_large)) >> (done - at);
             left != 0; left &= left - 1)
          list[found++] = {row, static_cast<int32_t>(run + done + std::countr_zero(left))};
      }
    }
  }
  list[found].row = INT32_MAX;
  return true;
}

// Deals out a quad in parts that can pair: the first to `steps`, and up to three to the list.
LargeQuad* split_quad(const uint8_t* levels, uint8_t zero, uint8_t* steps, LargeQuad place,
                      LargeQuad* list) {
  constexpr hn::Full128<int32_t> four;
  constexpr hn::Rebind<int8_t, decltype(four)> narrow;
  auto rest = hn::PromoteTo(four, hn::LoadU(hn::RebindToUnsigned<decltype(narrow)>(), levels)) -
              hn::Set(four, zero);
  const auto take_part = [&](int8_t* to) HWY_ATTR {
    const auto part = hn::Min(hn::Max(rest, hn::Set(four, -64)), hn::Set(four, 64));
    hn::StoreU(hn::DemoteTo(narrow, part), narrow, to);
    rest -= part;
  };
  take_part(reinterpret_cast<int8_t*>(steps));
  for (; !hn::AllTrue(four, rest == hn::Zero(four)); ++list) {
    *list = place;
    take_part(list->steps.data());
  }
  return list;
}

bool center_rows(const PanelRows& rows, int64_t quads, uint8_t zero, uint8_t* steps,
                 int32_t* row_sums, std::span<LargeQuad> list) {
  constexpr hn::RebindToSigned<decltype(bytes)> chars;
  const auto center = hn::BitCast(chars, hn::Set(bytes, zero ^ 0x80));
  LargeQuad* next = list.data();
  for (int32_t row = 0; row < rows.count; ++row, steps += 4 * quads) {
    // Where they come too quickly to fit in the end, little time is lost on finding that out.
    if (4 * (next - list.data()) * rows.count > std::ssize(list) * (4 * row + rows.count))
      return false;
    const uint8_t* const x = rows.x + rows.pixels[row];
    auto sums = hn::SumsOf8(hn::Zero(bytes));
    // The short part comes first, so that the next mends what it wrote too many.
    for (int64_t at = 0, count = (quads - 1) % lanes + 1; at < quads; at += count, count = lanes) {
      const Bytes own = hn::BitCast(bytes, hn::VecFromMask(words, hn::FirstN(words, count)));
      const Bytes levels = hn::LoadU(bytes, x + 4 * at);
      const auto with_sign = hn::BitCast(chars, levels ^ hn::Set(bytes, 0x80));
      const auto held = hn::SaturatedSub(with_sign, center);
      hn::StoreU(hn::BitCast(bytes, held), bytes, steps + 4 * at);
      sums += hn::SumsOf8(levels & own);

      // Two steps of opposite signs are always safe.
      const Shorts pairs = multiply_pairs(hn::Set(words, 0x01010101), hn::BitCast(words, held));
      const Shorts marks = hn::VecFromMask(shorts, hn::Abs(pairs) > hn::Set(shorts, 128)) |
                           hn::BitCast(shorts, held ^ (with_sign - center));
      for (uint64_t left = marked_quads(marks & hn::BitCast(shorts, own)); HWY_UNLIKELY(left != 0);
           left &= left - 1) {
        if (list.data() + list.size() - next <= 3) return false;
        const auto quad = static_cast<int32_t>(at + std::countr_zero(left));
        next = split_quad(x + 4 * quad, zero, steps + 4 * quad, {row, quad}, next);
      }
    }
    const uint64_t total = hn::GetLane(hn::SumOfLanes(hn::DFromV<decltype(sums)>(), sums));
    row_sums[row] = static_cast<int32_t>(128 * (4 * quads * zero - total));
  }
  next->row = INT32_MAX;
  return true;
}

}  // namespace forerun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace forerun::kernels {

bool find_large_quads(const PanelRows& rows, int64_t quads, int64_t run_quads,
                      std::span<LargeQuad> list) {
  return FORERUN_DISPATCH(find_large_quads)(rows, quads, run_quads, list);
}

bool center_rows(const PanelRows& rows, int64_t quads, uint8_t zero, uint8_t* steps,
                 int32_t* row_sums, std::span<LargeQuad> list) {
  return FORERUN_DISPATCH(center_rows)(rows, quads, zero, steps, row_sums, list);
}

}  // namespace forerun::kernels
#endif
