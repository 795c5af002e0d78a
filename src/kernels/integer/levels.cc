#include "kernels/integer/levels.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace forerun::kernels {

bool Rounding::is_direct() const {
  const auto is_like_first = [&first = levels[0]](const ResultQuantParams& own) {
    return own.zero == first.zero && own.lowest == first.lowest && own.highest == first.highest;
  };
  return activation.kind == Function::identity && std::ranges::all_of(levels, is_like_first);
}

std::array<float, Rounding::late_fields> Rounding::late_numbers(int64_t channel) const {
  const ResultQuantParams& own = levels.of(channel);
  return {1 / own.scale, static_cast<float>(own.lowest - own.zero),
          static_cast<float>(own.highest - own.zero), std::bit_cast<float>(int32_t{own.zero})};
}

SplitBias::SplitBias(float bias, float unit) : rest(bias) {
  const auto whole = static_cast<float>(std::nearbyint(double{bias} / unit));
  if (!(std::abs(whole) <= most_units) || whole * unit != bias) return;
  units = static_cast<int32_t>(whole);
  rest = 0;
}

bool may_round(int64_t depth, float scale, float bias) {
  const float largest_sum = static_cast<float>(depth * 255 * 255) + SplitBias::most_units;
  return std::abs(scale) * largest_sum + std::abs(bias) < 2e9F;
}

std::optional<FixedSum> FixedSum::of(const QuantParams& a, const QuantParams& b,
                                     float result_scale) {
  const float a_ratio = a.scale / result_scale, b_ratio = b.scale / result_scale;
  const auto [least, most] = std::minmax({std::abs(a_ratio), std::abs(b_ratio)});
  if (least < 0x1p-10F || most >= 0x1p8F) return {};
  const int shift = 20 - std::ilogb(most);  // The larger gain has 21 bits.
  const auto a_gain = static_cast<int32_t>(std::lrint(std::ldexp(a_ratio, shift)));
  const auto b_gain = static_cast<int32_t>(std::lrint(std::ldexp(b_ratio, shift)));
  return FixedSum{a_gain, b_gain, (1 << (shift - 1)) - a_gain * a.zero - b_gain * b.zero, shift};
}

}  // namespace forerun::kernels
