// The spectrogram and cepstrum that TensorFlow 1's speech models begin with.
#include <bit>
#include <cmath>
#include <numbers>

#include "import/common/ops/fourier.h"
#include "import/common/ops/lookup.h"
#include "import/tensorflow/call.h"

namespace forerun::import::tensorflow {
namespace {

int64_t positive(const Call& in, std::string_view name, std::optional<int64_t> fallback = {}) {
  constexpr int64_t largest = 1 << 20;
  const int64_t size = in.integer(name, fallback);
  if (size < 1 || size > largest) invalid("{} is {}", name, size);
  return size;
}

// 0, 1, ... in float64, in which the tables are computed.
Value steps(const Call& in, int64_t count) {
  return cast(count_up(in.builder().integers({count})), DType::float64);
}

// [samples, channels] -> [channels, frames, bins], under a periodic Hann window.
Value spectrogram(const Call& in) {
  const int64_t width = positive(in, "window_size");
  const Value stride = in.builder().integers({positive(in, "stride")});
  const Value angles = steps(in, width) * (2 * std::numbers::pi / static_cast<double>(width));
  const Value window = as_float(0.5 - 0.5 * map(Function::cos, angles));
  const Value frames = frames_of(transpose(in[0], {1, 0}), 1, width, stride) * window;

  const auto length = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(width)));
  const Complex terms = fourier({frames}, length, length / 2 + 1);
  const Value energy = terms.real * terms.real + terms.imaginary * terms.imaginary;
  return in.flag("magnitude_squared") ? energy : map(Function::sqrt, energy);
}

// [bins, bands]: triangles, evenly spaced on the mel scale, of which each spans its two neighbours.
Value mel_filters(const Call& in, int64_t bins, int64_t bands) {
  const double low = in.real("lower_frequency_limit", 20);
  const double high = in.real("upper_frequency_limit", 4000);
  const double bin_width =
      0.5 * static_cast<double>(in.constant(1)) / static_cast<double>(bins - 1);
  if (bins < 2 || bin_width <= 0 || low < 0 || high <= low) {
    invalid("{} bins at a rate of {} cannot cover {} to {} Hz", bins, in.constant(1), low, high);
  }
  const double first = std::log1p(low / 700);
  const double spacing = (std::log1p(high / 700) - first) / static_cast<double>(bands + 1);
  const Value bin = unsqueeze(steps(in, bins), {1});
  const Value position = (map(Function::log1p, bin * (bin_width / 700)) - first) / spacing;
  const Value triangles = relu(1 - map(Function::abs, position - 1 - steps(in, bands)));
  return as_float(select(less(bin, std::floor(1.5 + low / bin_width)), 0, triangles));
}

Value cepstrum(const Call& in) {
  const int64_t bands = positive(in, "filterbank_channel_count", 40);
  const int64_t terms = positive(in, "dct_coefficient_count", 13);
  const Value filters = mel_filters(in, in[0].extent(-1), bands);
  const Value energies = maximum(matmul(map(Function::sqrt, in[0]), filters), 1e-12);
  const Value angles = unsqueeze(steps(in, bands) + 0.5, {1}) * steps(in, terms) *
                       (std::numbers::pi / static_cast<double>(bands));
  const Value cosines = map(Function::cos, angles) * std::sqrt(2 / static_cast<double>(bands));
  return matmul(map(Function::log, energies), as_float(cosines));
}

}  // namespace

Operators audio_operators() {
  static constexpr Operator operators[] = {
      {"AudioSpectrogram", spectrogram},
      {"Mfcc", cepstrum, "", constant(1) | shapes},
  };
  return operators;
}

}  // namespace forerun::import::tensorflow
