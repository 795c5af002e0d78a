#include "cli/inputs/sound.h"

#include <samplerate.h>
#include <sndfile.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <memory>
#include <vector>

#include "cli/inputs/byte_stream.h"
#include "cli/terminal.h"
#include "core/fail.h"
#include "forerun/quantization.h"
#include "io/bytes.h"

namespace forerun::cli {
namespace {

constexpr int usual_rate = 16000;

struct Sound {
  std::vector<float> samples;  // From -1 to 1, frame by frame.
  int channels;
  int rate;

  int64_t frames() const { return std::ssize(samples) / channels; }
};

Sound decode(std::span<const std::byte> file) {
  ByteStream stream{file};
  SF_VIRTUAL_IO access{
      .get_filelen = ByteStream::size<sf_count_t>,
      .seek = [](sf_count_t offset, int from,
                 void* self) { return ByteStream::seek(self, offset, from); },
      .read = [](void* into, sf_count_t count,
                 void* self) { return ByteStream::read(self, into, count); },
      .tell = [](void* self) { return ByteStream::seek<sf_count_t>(self, 0, SEEK_CUR); }};
  SF_INFO info{};
  const std::unique_ptr<SNDFILE, int (*)(SNDFILE*)> reader(
      sf_open_virtual(&access, SFM_READ, &info, &stream), sf_close);
  if (!reader) misuse("the sound is damaged: {}", sf_strerror(nullptr));
  // A program that writes to a pipe cannot state the length, so the header's is not trusted.
  Sound sound{{}, info.channels, info.samplerate};
  std::vector<float> piece(size_t{4096} * info.channels);
  while (const sf_count_t count = sf_read_float(reader.get(), piece.data(), std::ssize(piece))) {
    sound.samples.insert(sound.samples.end(), piece.begin(), piece.begin() + count);
  }
  if (sf_error(reader.get()) != 0) misuse("the sound is damaged: {}", sf_strerror(reader.get()));
  sound.samples.resize(sound.frames() * sound.channels);  // A file may end within a frame.
  if (sound.samples.empty()) misuse("the sound has no samples");
  return sound;
}

Sound mixed_down(const Sound& sound) {
  Sound mono{std::vector<float>(sound.frames()), 1, sound.rate};
  for (size_t at = 0; at < sound.samples.size(); ++at) {
    mono.samples[at / sound.channels] += sound.samples[at] / static_cast<float>(sound.channels);
  }
  return mono;
}

Sound resampled(const Sound& sound, int rate) {
  const double ratio = static_cast<double>(rate) / sound.rate;
  if (src_is_valid_ratio(ratio) == 0) misuse("its rate of {} is too far from {}", sound.rate, rate);
  const int64_t frames = std::llround(static_cast<double>(sound.frames()) * ratio);
  Sound result{std::vector<float>(frames * sound.channels), sound.channels, rate};
  SRC_DATA work{.data_in = sound.samples.data(),
                .data_out = result.samples.data(),
                .input_frames = sound.frames(),
                .output_frames = frames,
                .src_ratio = ratio};
  if (const int error = src_simple(&work, SRC_SINC_MEDIUM_QUALITY, sound.channels)) {
    misuse("the sound cannot be resampled: {}", src_strerror(error));
  }
  return result;
}

// The one axis after the batch that is free or longer than two channels.
int time_axis(const TensorInfo& input) {
  const Shape& shape = *input.shape;
  const auto is_long = [](int64_t extent) { return extent == Shape::free || extent > 2; };
  const int64_t* first = shape.begin() + (shape.rank() > 1 ? 1 : 0);
  if (shape.rank() > 3 || std::count_if(first, shape.end(), is_long) != 1 || shape.count() == 0) {
    misuse("the input \"{}\" has the shape {}, which is no waveform of one or two channels",
           input.name, shape);
  }
  return static_cast<int>(std::find_if(first, shape.end(), is_long) - shape.begin());
}

Tensor in_type_of(const Tensor& samples, const TensorInfo& input) {
  if (is_float(input.dtype)) return samples;
  if (input.quantization) return quantized(samples, input);
  if (input.dtype != DType::int16) {
    misuse("the input \"{}\" is {}, and a sound needs floats or int16", input.name, input.dtype);
  }
  return quantized(samples, {.dtype = DType::int16, .quantization = Quantization{0x1p-15F}});
}

}  // namespace

bool starts_as_sound(std::span<const std::byte> file) {
  const std::string_view text = as_text(file);
  return (text.size() > 12 && text.substr(8, 4) == "WAVE") || text.starts_with("fLaC") ||
         text.starts_with("OggS");
}

Tensor read_sound(std::span<const std::byte> file, const TensorInfo& input, int rate,
                  const std::string& path) {
  if (!input.shape)
    misuse("the model does not state the shape of \"{}\": give --shape", input.name);
  Shape shape = *input.shape;
  const int time = time_axis(input);
  const int64_t channels = shape.rank() == 3 ? shape[3 - time] : 1;

  Sound sound = decode(file);
  if (sound.channels != channels) sound = mixed_down(sound);
  if (rate == 0 && sound.rate != usual_rate) {
    misuse(
        "it has {} samples a second, and the model does not say how many it takes: give --rate, "
        "such as {}",
        sound.rate, usual_rate);
  }
  if (rate != 0 && rate != sound.rate) sound = resampled(sound, rate);

  if (time > 0) shape[0] = 1;
  if (shape[time] == Shape::free) shape[time] = sound.frames();
  if (sound.frames() > shape[time]) {
    print_note(fmt::format("{}: the model takes the first {} of its {} samples", path, shape[time],
                           sound.frames()));
  }
  Tensor samples = Tensor::zeros(DType::float32, shape);
  const std::span values = samples.values<float>();
  const int64_t channel_stride = shape.rank() == 3 ? samples.strides()[3 - time] : 0;
  for (int64_t frame = 0; frame < std::min(sound.frames(), shape[time]); ++frame) {
    for (int64_t channel = 0; channel < channels; ++channel) {
      values[frame * samples.strides()[time] + channel * channel_stride] =
          sound.samples[frame * sound.channels + channel % sound.channels];
    }
  }
  return in_type_of(samples, input);
}

}  // namespace forerun::cli
