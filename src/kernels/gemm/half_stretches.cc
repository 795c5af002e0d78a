#include "kernels/gemm/half_stretches.h"

#include <algorithm>

#include "core/sizes.h"
#include "kernels/gemm/gemm.h"

namespace forerun::kernels {
namespace {

constexpr int64_t unit = 8;  // The halves of the largest fold.

}  // namespace

HalfStretches::HalfStretches(std::span<const Segment> segments, int64_t depth)
    : segments_(segments), depth_(depth) {
  const int64_t total = std::max<int64_t>(depth * std::ssize(segments), 1);
  most_pairs_ = round_up(divide_up(total, divide_up(total, 2 * longest_sum)), unit) / 2;
}

HalfStretches::Stretch HalfStretches::narrow_next(const PanelProduct& whole, int64_t rows,
                                                  float* to) {
  if (is_done()) return {};
  auto* const halves = reinterpret_cast<uint16_t*>(to);
  const int64_t pitch = 2 * most_pairs_, start = segments_[0].b + taken_,
                base = start / unit * unit;
  int64_t end = start - base;
  const auto clear = [&](int64_t first, int64_t last) {
    for (int64_t row = 0; first < last && row < rows; ++row)
      std::fill(halves + row * pitch + first, halves + row * pitch + last, 0);
  };
  clear(0, end);
  while (!is_done() && end < pitch && segments_[0].b + taken_ == base + end) {
    const int64_t count = std::min(depth_ - taken_, pitch - end);
    half_kernels()->narrow_rows(whole.a + segments_[0].a + taken_, whole.a_rows, rows, count,
                                halves + end, pitch);
    end += count;
    taken_ = (taken_ + count) % depth_;
    if (taken_ == 0) segments_ = segments_.subspan(1);
  }
  clear(end, round_up(end, unit));
  return {{0, base / 2}, round_up(end, unit) / 2};
}

}  // namespace forerun::kernels
