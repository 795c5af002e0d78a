#include "quantize/statistics.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "import/common/ops/lookup.h"

namespace forerun::quantizer {
namespace {

constexpr double steps = 255;

constexpr int candidates = 64, fewest_candidates = candidates / Statistics::most_narrowing;

}  // namespace

Values Statistics::probe(Value x) {
  constexpr double most_picks = 1 << 14;
  // A prime step visits every channel and position alike.
  constexpr double prime = 2654435761;
  const Value rows = merge_axes(x, 0, -1), flat = merge_axes(x, 0), size = shape_of(flat);
  const Value places =
      map(Function::modulo, import::count_up(minimum(size, most_picks)) * prime, size);
  return {reduce(Reduction::min, rows, {0}), reduce(Reduction::max, rows, {0}),
          reduce(Reduction::sum, rows, {0}), gather(flat, places), extent_of(rows, 0)};
}

void Statistics::add(std::span<const Tensor> probes) {
  const auto lows = probes[0].values<float>(), highs = probes[1].values<float>();
  const auto sums = probes[2].values<float>(), picks = probes[3].values<float>();
  if (picks.empty()) return;
  is_finite_ =
      is_finite_ && std::ranges::all_of(sums, [](float sum) { return std::isfinite(sum); });
  if (!is_finite_) return;
  sums_.resize(std::max(sums_.size(), sums.size()));
  for (size_t channel = 0; channel < sums.size(); ++channel) sums_[channel] += sums[channel];
  const double rows = to_number(probes[4]);
  rows_ += rows;
  low_ = std::min(low_, std::ranges::min(lows));
  high_ = std::max(high_, std::ranges::max(highs));

  const double peak = std::max(-low_, high_);
  if (reach_ == 0) reach_ = peak;
  for (; reach_ < peak; reach_ *= 2) {
    std::vector<double> wider(bin_count);
    for (int bin = 0; bin < bin_count; ++bin) wider[bin_count / 4 + bin / 2] += bins_[bin];
    bins_ = std::move(wider);
  }
  const double weight = rows * static_cast<double>(sums.size()) / static_cast<double>(picks.size());
  count(picks, weight);
  // The picks miss most of the rare values that clipping costs most. The channels' extremes have
  // them.
  if (weight <= 1) return;
  count(lows, 1);
  count(highs, 1);
}

// Zeros come at random after a ReLU, so they take no branch. They add nothing, and each to another
// bin, so that the additions do not wait for one another.
void Statistics::count(std::span<const float> values, double weight) {
  if (reach_ == 0) return;
  const double gain = bin_count / 2.0 / reach_;
  for (size_t at = 0; at < values.size(); ++at) {
    const auto bin = static_cast<int>(values[at] * gain + bin_count / 2.0);
    const int is_zero = values[at] == 0 ? 1 : 0;
    bins_[std::min(bin, bin_count - 1) ^ (static_cast<int>(at % bin_count) & -is_zero)] +=
        weight * (1 - is_zero);
  }
}

double Statistics::squared_error(double low, double high) const {
  const double step = (high - low) / steps;
  double error = 0;
  for (int bin = 0; bin < bin_count; ++bin) {
    const double beyond = std::max({center(bin) - high, low - center(bin), 0.0});
    error += bins_[bin] * (beyond * beyond + step * step / 12);
  }
  return error;
}

Levels Statistics::levels(Ranging ranging) const {
  double low = low_, high = high_;
  const auto share = [](double whole, int parts) { return whole * parts / candidates; };
  if (ranging == Ranging::least_squares) {
    const auto narrow = [&](double& end, const auto& error_with) {
      double least = error_with(end);
      const double whole = end;
      for (int parts = candidates - 1; parts >= fewest_candidates && whole != 0; --parts) {
        const double error = error_with(share(whole, parts));
        if (error > least) break;
        least = error;
        end = share(whole, parts);
      }
    };
    narrow(high, [&](double end) { return squared_error(low, end); });
    narrow(low, [&](double end) { return squared_error(end, high); });
  } else if (ranging == Ranging::percentile) {
    const double tail = 1e-4 * std::accumulate(bins_.begin(), bins_.end(), 0.0);
    int first = 0, last = bin_count - 1;
    for (double sum = bins_[first]; sum <= tail && first < last;) sum += bins_[++first];
    for (double sum = bins_[last]; sum <= tail && last > first;) sum += bins_[--last];
    low = std::clamp(center(first - 1), low, share(low, fewest_candidates));
    high = std::clamp(center(last + 1), share(high, fewest_candidates), high);
  }
  const auto scale = static_cast<float>((high - low) / steps);
  if (!std::isnormal(scale)) return {};
  return {scale, static_cast<int>(std::lround(-low / scale))};
}

std::vector<float> Statistics::channel_means() const {
  std::vector<float> means(sums_.size());
  std::ranges::transform(sums_, means.begin(),
                         [&](double sum) { return static_cast<float>(sum / rows_); });
  return means;
}

}  // namespace forerun::quantizer
