// Short-time Fourier transforms of sound, as strided convolutions.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "import/common/ops/fourier.h"
#include "import/common/ops/lookup.h"
#include "import/keras/layers/convolution.h"
#include "import/keras/layers/spectrograms.h"

namespace forerun::import::keras {
namespace {

// The kernels of STFTSpectrogram are weights.
WeightCount fourier_weights(const Config& config) {
  return {config["mode"].equals("real") || config["mode"].equals("imag") ? 1 : 2};
}

Value spectrum_in_mode(const Config& mode, Value real, Value imaginary) {
  constexpr double floor = 1e-7;
  if (mode.equals("angle")) return map(Function::atan2, imaginary, real);
  if (mode.equals("stft")) return concat({real, imaginary}, -1);
  const Value power = real * real + imaginary * imaginary;
  if (mode.equals("psd")) return power + pad(slice(power, -1, 1, -1), {0, 0, 1}, {0, 0, 1});
  const Value magnitude = map(Function::sqrt, maximum(power, floor));
  if (mode.equals("magnitude")) return magnitude;
  if (!mode.equals("log")) mode.refuse();
  return map(Function::log, magnitude);
}

Results stft_spectrogram(Call& call) {
  const Config& config = call.config;
  const int64_t length = config.at("frame_length").count();
  const int64_t step = config["frame_step"].integer(length / 2);
  const op::Conv frames{convolution_window({length}, config["padding"], {step}, {1})};

  // Each channel is a signal of its own.
  const Value x = call.channels_first() ? call.x() : to_channels_first(call.x());
  const Value signals = unsqueeze(merge_axes(x, 0, 2), {-1});
  const auto transform = [&] {
    return apply(frames, {signals, call.weight("kernel", Shape{length, 1, Shape::free})});
  };
  Value y = transform();
  if (fourier_weights(config).total() == 2) y = spectrum_in_mode(config.at("mode"), y, transform());

  y = reshape(y, concat({extents_of(x, 0, 2), extents_of(y, 1)}, 0));  // [.., channel, time, bin]
  if (config["expand_dims"].flag()) return call.channels_first() ? y : to_channels_last(y);
  return call.channels_restored(merge_axes(transpose(y, {0, 2, 1, 3}), 2));
}

// 0, 1, ... count - 1 as floats.
Value ramp(Builder& builder, int64_t count) {
  return as_float(count_up(builder.integers({count})));
}

// The window function, in the middle of a frame of `frame` samples.
Value centred_window(const Call& call, int64_t frame) {
  const Config& name = call.config["window"];
  if (!name) return call.builder().scalar(DType::float32, 1);
  if (!name.equals("hann") && !name.equals("hamming")) name.refuse();
  const int64_t length = call.config["sequence_length"].integer(frame);
  if (length < 2 || length > frame) call.config["sequence_length"].expected("at most fft_length");
  const Value window = cosine_window(call.builder(), length, name.equals("hann") ? 0.5 : 0.54);
  const int64_t before = (frame - length) / 2;
  return pad(window, {before}, {frame - length - before});
}

// [bins, bands]: triangles that are evenly spaced on the mel scale.
Value mel_filters(const Call& call, int64_t bins) {
  const Config& config = call.config;
  Builder& builder = call.builder();
  const int64_t bands = config.at("num_mel_bins").count();
  const double nyquist = config.at("sampling_rate").number() / 2;
  constexpr double knee = 700;  // In hertz. Above it the scale turns logarithmic.
  const double lowest = std::log1p(config.at("min_freq").number() / knee);
  const double highest = std::log1p(config["max_freq"].number(nyquist) / knee);
  const double spacing = (highest - lowest) / static_cast<double>(bands + 1);

  const Value hertz = ramp(builder, bins) * (nyquist / static_cast<double>(bins - 1));
  const Value places = (map(Function::log1p, hertz / knee) - lowest) / spacing - 1;
  return relu(1 - map(Function::abs, unsqueeze(places, {1}) - ramp(builder, bands)));
}

Results mel_spectrogram(Call& call) {
  constexpr int64_t longest_frame = 1 << 13;
  const Config& config = call.config;
  const int64_t frame = config.at("fft_length").count(), bins = frame / 2 + 1;
  if (frame < 2 || frame > longest_frame) config["fft_length"].refuse();

  // The transform of each windowed impulse is one tap of the kernel.
  const Value places = ramp(call.builder(), frame);
  const Value impulses = as_float(equal(unsqueeze(places, {1}), places));
  const Complex basis = fourier({impulses * centred_window(call, frame)}, frame, bins);
  const Value signal = pad(call.x(), {0, frame / 2}, {0, frame / 2}, op::Pad::reflect);
  const op::Conv frames{{.strides = {config.at("sequence_stride").count()}}};
  const auto squared = [&](Value part) {
    const Value y = apply(frames, {unsqueeze(signal, {-1}), unsqueeze(part, {1})});
    return y * y;
  };
  Value y = squared(basis.real) + squared(basis.imaginary);
  if (const double exponent = config["mag_exp"].number(2); exponent != 2)
    y = power(y, exponent / 2);
  y = matmul(y, mel_filters(call, bins));

  if (config["power_to_db"].flag(true)) {
    const double floor = config["min_power"].number(1e-10);
    const double reference = std::max(std::abs(config["ref_power"].number(1)), floor);
    y = map(Function::log, maximum(y, floor) / reference) * (10 * std::numbers::log10e);
    y = maximum(y, reduce_all(Reduction::max, y) - config["top_db"].number(80));
  }
  return transpose(y, {0, 2, 1});
}

}  // namespace

Value cosine_window(Builder& builder, int64_t length, double mean) {
  if (length == 1) return builder.scalar(DType::float32, 1);
  const auto period = static_cast<double>(length - length % 2);
  const Value angles = ramp(builder, length) * (2 * std::numbers::pi / period);
  return mean - (1 - mean) * map(Function::cos, angles);
}

LayerKinds spectrogram_layers() {
  static constexpr LayerKind kinds[] = {
      {"MelSpectrogram", mel_spectrogram, 2, weights_of<0>, "power_to_db",
       "min_power ref_power top_db sequence_length"},
      {"STFTSpectrogram", stft_spectrogram, 3, fourier_weights, "frame_length",
       "fft_length periodic scaling window"},
  };
  return kinds;
}

}  // namespace forerun::import::keras
