// tf.signal's transforms, and the functions that turn their complex results into real ones.
#include <bit>

#include "graph/ops/control.h"
#include "import/common/ops/fourier.h"
#include "import/keras/functions/function.h"
#include "import/keras/layers/spectrograms.h"

namespace forerun::import::keras {
namespace {

constexpr std::string_view complex_refusal =
    "complex numbers are supported only on their way to tf.abs, tf.math.real, imag and angle";

// A value that nothing can compute with, but whose parts can be found again.
Values complex_of(const Complex& parts) {
  return {unusable({parts.real, parts.imaginary}, std::string(complex_refusal))};
}

bool is_complex(Value x) {
  const auto* refused = x.op<op::Reshape>() != nullptr ? x.operand(0).op<op::Refused>() : nullptr;
  return refused != nullptr && refused->cause &&
         std::string_view(refused->cause->what()).ends_with(complex_refusal);
}

Complex parts_of(Value x) {
  if (!is_complex(x)) return {x, full_like(x, 0)};
  const Value refused = x.operand(0);
  return {refused.operand(0), refused.operand(1)};
}

Value framed(const Call& call, Value signal, int64_t axis) {
  const int64_t length = call.config.at("frame_length").count();
  const int64_t step = call.config.at("frame_step").count();
  if (call.config["pad_end"].flag()) {  // A frame then starts at every step within the signal.
    Ints after(signal.rank());
    after[normalize_axis(axis, signal.rank())] = length - 1;
    const Value fill = call.builder().scalar(signal.dtype(), call.config["pad_value"].number(0));
    signal = pad(signal, Ints(signal.rank()), after, op::Pad::constant, fill);
  }
  call.config.ignore("pad_value");
  return frames_of(signal, normalize_axis(axis, signal.rank()), length,
                   call.builder().scalar(DType::int64, static_cast<double>(step)));
}

Values frames(const Call& call) {
  return {framed(call, first_argument(call), call.config["axis"].integer(-1))};
}

Values short_time_transform(const Call& call) {
  const Value x = first_argument(call);
  const int64_t frame = call.config.at("frame_length").count();
  const Config& given = call.config["fft_length"];
  const auto enclosing = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(frame)));
  const int64_t length = given ? given.count() : enclosing;
  Value windowed = framed(call, x, -1);
  if (call.config["window_fn"]) call.config["window_fn"].refuse();
  if (!call.config.has("window_fn")) {
    windowed = windowed * cast(cosine_window(call.builder(), frame, 0.5), x.dtype());
  }
  return complex_of(fourier({windowed}, length, length / 2 + 1));
}

Values real_transform(const Call& call) {
  const Value x = first_argument(call);
  const Config& given = call.config["fft_length"];
  const int64_t length = given ? given.counts(1)[0] : x.extent(-1);
  if (length == Shape::free) unsupported("the length of {} is not known", x.type());
  return complex_of(fourier({x}, length, length / 2 + 1));
}

Values angle(const Call& call) {
  const auto [real, imaginary] = parts_of(first_argument(call));
  return {map(Function::atan2, imaginary, real)};
}

}  // namespace

Values magnitude_of(const Call& call) {
  const Value x = first_argument(call);
  if (!is_complex(x)) return {map(Function::abs, x)};
  const auto [real, imaginary] = parts_of(x);
  return {map(Function::sqrt, real * real + imaginary * imaginary)};
}

PythonFunctions tensorflow_signal_functions() {
  static constexpr PythonFunction functions[] = {
      {"angle", angle},
      {"imag",
       [](const Call& call) -> Values { return {parts_of(first_argument(call)).imaginary}; }},
      {"real", [](const Call& call) -> Values { return {parts_of(first_argument(call)).real}; }},
      {"signal.frame",
       frames,
       {"signal", "frame_length", "frame_step", "pad_end", "pad_value", "axis"}},
      {"signal.rfft", real_transform, {"input_tensor", "fft_length"}},
      {"signal.stft",
       short_time_transform,
       {"signals", "frame_length", "frame_step", "fft_length", "window_fn", "pad_end"}},
  };
  return functions;
}

}  // namespace forerun::import::keras
