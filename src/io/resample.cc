#include "io/resample.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/resize_filters.h"

namespace forerun::io {
namespace {

// The source pixels, from `first` on, that make one pixel of the result.
struct Taps {
  int64_t first;
  std::vector<float> weights;
};

std::vector<Taps> taps_for(int64_t extent, const AxisResize& axis, bool bicubic) {
  const double step = static_cast<double>(extent) / static_cast<double>(axis.resized);
  const double stretch = std::max(step, 1.0);  // Shrinking widens the filter, against aliasing.
  const double reach = stretch * (bicubic ? 2 : 1);
  std::vector<Taps> all;
  for (int64_t index = axis.first; index < axis.first + axis.count; ++index) {
    const double centre = (static_cast<double>(index) + 0.5) * step;
    Taps taps{std::max<int64_t>(std::llround(centre - reach), 0)};
    float sum = 0;
    for (int64_t at = taps.first; at < std::min<int64_t>(std::llround(centre + reach), extent);
         ++at) {
      const double distance = std::abs(static_cast<double>(at) + 0.5 - centre) / stretch;
      taps.weights.push_back(
          static_cast<float>(bicubic ? keys_filter(distance, -0.5) : triangle_filter(distance)));
      sum += taps.weights.back();
    }
    for (float& weight : taps.weights) weight /= sum;
    all.push_back(std::move(taps));
  }
  return all;
}

template <class Sample>
constexpr float white = std::numeric_limits<Sample>::max();

// Pillow rounds to whole samples after each axis, and some models can tell.
template <class Sample>
std::array<Sample, 4> blend(const Taps& taps, const Sample* line, int64_t stride) {
  Colour sum{};
  const Sample* pixel = line + taps.first * stride;
  for (const float weight : taps.weights) {
    for (size_t channel = 0; channel < sum.size(); ++channel) {
      sum[channel] += weight * static_cast<float>(pixel[channel]);
    }
    pixel += stride;
  }
  std::array<Sample, 4> rounded;
  for (size_t channel = 0; channel < sum.size(); ++channel) {
    rounded[channel] = static_cast<Sample>(std::clamp(sum[channel] + 0.5F, 0.0F, white<Sample>));
  }
  return rounded;
}

template <class Sample>
std::vector<Colour> resample_as(const Tensor& pixels, const std::vector<Taps>& rows,
                                const std::vector<Taps>& columns) {
  std::vector<Sample> narrowed;
  narrowed.reserve(pixels.shape()[0] * columns.size() * 4);
  for (int64_t row = 0; row < pixels.shape()[0]; ++row) {
    const Sample* line = static_cast<const Sample*>(pixels.data()) + row * pixels.strides()[0];
    for (const Taps& taps : columns) {
      for (const Sample sample : blend(taps, line, pixels.strides()[1])) narrowed.push_back(sample);
    }
  }

  std::vector<Colour> result;
  result.reserve(rows.size() * columns.size());
  for (const Taps& taps : rows) {
    for (size_t column = 0; column < columns.size(); ++column) {
      const auto pixel = blend(taps, &narrowed[column * 4], std::ssize(columns) * 4);
      std::transform(pixel.begin(), pixel.end(), result.emplace_back().begin(),
                     [](float sample) { return sample * (255 / white<Sample>); });
    }
  }
  return result;
}

}  // namespace

std::vector<Colour> resample(const Tensor& pixels, const AxisResize& rows,
                             const AxisResize& columns, bool bicubic) {
  const auto resize = pixels.dtype() == DType::uint8 ? resample_as<uint8_t> : resample_as<uint16_t>;
  return resize(pixels, taps_for(pixels.shape()[0], rows, bicubic),
                taps_for(pixels.shape()[1], columns, bicubic));
}

}  // namespace forerun::io
