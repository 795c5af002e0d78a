#include "backends/resize_samples.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "core/fail.h"
#include "core/numbers.h"
#include "core/resize_filters.h"

namespace forerun {
namespace {

using op::Resize;

struct Axis {
  int64_t input;
  int64_t output;
  std::optional<float> given_scale;

  float scale() const {
    return given_scale.value_or(static_cast<float>(output) / static_cast<float>(input));
  }

  // A distance in the output as a distance in the input.
  float unscale(float distance) const {
    return given_scale ? distance / *given_scale
                       : distance * (static_cast<float>(input) / static_cast<float>(output));
  }

  // ONNX, which gives scales, lets a tie survive their rounding. TensorFlow does not.
  double tie_slack() const { return given_scale ? 1e-6 : 0; }

  float position(Resize::Coordinates coordinates, int64_t index) const {
    const auto at = static_cast<float>(index);
    const auto inputs = static_cast<float>(input), outputs = static_cast<float>(output);
    switch (coordinates) {
      case Resize::half_pixel: return unscale(at + 0.5F) - 0.5F;
      case Resize::half_pixel_or_first: return output == 1 ? 0 : unscale(at + 0.5F) - 0.5F;
      case Resize::half_pixel_symmetric:
        return (inputs - unscale(outputs)) / 2 + unscale(at + 0.5F) - 0.5F;
      case Resize::pixel_center: return unscale(at + 0.5F);
      case Resize::asymmetric: return unscale(at);
      case Resize::align_corners: break;
    }
    if (output == 1) return 0;
    return given_scale ? at * (inputs - 1) / (outputs - 1) : at * ((inputs - 1) / (outputs - 1));
  }
};

// A position that is within `slack` of a half counts as a tie.
double rounded(Resize::Rounding rounding, double position, double slack) {
  switch (rounding) {
    case Resize::floor: return std::floor(position);
    case Resize::ceil: return std::ceil(position);
    case Resize::half_down: return std::ceil(position - 0.5 - slack);
    case Resize::half_up: break;
  }
  return std::floor(position + 0.5 + slack);
}

// The triangle, or Keys' cubic.
double filter(const Resize& op, double distance) {
  const double t = std::abs(distance);
  return op.method == Resize::linear ? triangle_filter(t) : keys_filter(t, op.cubic_coefficient);
}

// The tables are filled before any memory limit has seen the result.
void check_table_size(const Axis& axis, double taps) {
  constexpr double most_samples = 1 << 26;
  if (static_cast<double>(axis.output) * taps > most_samples) {
    fail(Error::Kind::limit, "resizing an axis from {} to {} takes more than {:.0f} samples",
         axis.input, axis.output, most_samples);
  }
}

AxisSamples nearest_samples(const Resize& op, const Axis& axis) {
  AxisSamples samples{axis.input, 1, Ints(axis.output), std::vector<float>(axis.output, 1)};
  for (int64_t index = 0; index < axis.output; ++index) {
    const double position =
        rounded(op.rounding, axis.position(op.coordinates, index), axis.tie_slack());
    samples.first[index] =
        static_cast<int64_t>(std::clamp(position, 0.0, static_cast<double>(axis.input - 1)));
  }
  return samples;
}

AxisSamples filtered_samples(const Resize& op, const Axis& axis) {
  const double stretch = op.antialias ? std::max(1.0, 1.0 / axis.scale()) : 1;
  const double radius = (op.method == Resize::linear ? 1 : 2) * stretch;
  check_table_size(axis, 2 * radius);
  const auto width = static_cast<int64_t>(std::ceil(2 * radius));
  const int64_t taps = std::min(width, axis.input);
  AxisSamples samples{axis.input, taps, Ints(axis.output),
                      std::vector<float>(checked_multiply(axis.output, taps))};
  for (int64_t index = 0; index < axis.output; ++index) {
    const double position = std::clamp<double>(axis.position(op.coordinates, index), -radius,
                                               static_cast<double>(axis.input) + radius);
    const int64_t start = static_cast<int64_t>(std::floor(position - radius)) + 1;
    const int64_t first = std::clamp<int64_t>(start, 0, axis.input - taps);
    float* weights = &samples.weights[index * taps];
    double total = 0;
    for (int64_t tap = start; tap < start + width; ++tap) {
      const int64_t inside = std::clamp<int64_t>(tap, 0, axis.input - 1);
      if (op.exclude_outside && inside != tap) continue;
      const double weight = filter(op, (static_cast<double>(tap) - position) / stretch);
      weights[inside - first] += static_cast<float>(weight);
      total += weight;
    }
    if (total == 0) weights[start < 0 ? 0 : taps - 1] = static_cast<float>(total = 1);
    for (int64_t tap = 0; tap < taps; ++tap) weights[tap] /= static_cast<float>(total);
    samples.first[index] = first;
  }
  return samples;
}

AxisSamples axis_samples(const Resize& op, const Axis& axis) {
  check_table_size(axis, 1);
  if (axis.scale() * static_cast<float>(axis.input) < 0.25F) {
    invalid("cannot resize {} elements by a scale of {}", axis.input, axis.scale());
  }
  // Where every sample falls on a pixel, a filter that is not widened reads that pixel alone.
  bool on_pixels = !op.antialias || axis.scale() >= 1;
  for (int64_t index = 0; index < axis.output && on_pixels; ++index) {
    const float position = axis.position(op.coordinates, index);
    on_pixels = position == std::floor(position);
  }
  return op.method == Resize::nearest || on_pixels || axis.input == 1 ? nearest_samples(op, axis)
                                                                      : filtered_samples(op, axis);
}

}  // namespace

std::array<AxisSamples, 3> resize_samples(const Resize& op, const Shape& x, const Shape& result,
                                          const Tensor* scales) {
  const int count = x.rank() - 2;
  std::array<AxisSamples, 3> samples;
  for (int index = 0; index < count; ++index) {
    Axis axis{x[index + 1], result[index + 1]};
    if (scales != nullptr) axis.given_scale = to_floats(*scales)[index];
    samples[3 - count + index] = axis_samples(op, axis);
  }
  return samples;
}

}  // namespace forerun
