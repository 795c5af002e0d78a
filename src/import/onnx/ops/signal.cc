// Fourier transforms, windows and mel filters.
#include <cmath>
#include <numbers>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "import/common/ops/fourier.h"
#include "import/common/ops/lookup.h"
#include "import/onnx/operators.h"
#include "import/onnx/ops/axes.h"
#include "import/onnx/tensors.h"

namespace forerun::import::onnx {
namespace {

// A signal's last axis holds the real part, and then the imaginary one if there is any.
Complex parts_of(Value signal) {
  const int64_t count = signal.extent(-1);
  if (count != 1 && count != 2)
    invalid("the last axis of a signal has extent {}, expected 1 or 2", count);
  return {pick(signal, -1, 0), count == 2 ? pick(signal, -1, 1) : Value()};
}

Value transform(const Complex& x, int64_t length, bool onesided, bool inverse) {
  if (onesided && inverse) return unsqueeze(inverse_real_fourier(x, length), {-1});
  const Complex y = fourier(x, length, onesided ? length / 2 + 1 : length, inverse);
  return stack({y.real, y.imaginary}, -1);
}

Results lower_dft(const Call& node) {
  const int64_t fallback = node.version() < 20 ? node.integer("axis", 1) : -2;
  const int axis =
      normalize_axis(node[2] ? to_integer(node[2].tensor()) : fallback, node[0].rank());
  if (axis == node[0].rank() - 1) invalid("axis {} holds the real and imaginary parts", axis);
  const bool onesided = node.flag("onesided");
  const bool inverse = node.flag("inverse");
  const int64_t extent = node[0].extent(axis);
  if (node[0].extent(-1) == Shape::free || (!node[1] && extent == Shape::free)) {
    return node.when(shapes | constant(1) | constant(2) | keeps_rank, lower_dft);
  }
  const int64_t length = node[1]               ? to_integer(node[1].tensor())
                         : onesided && inverse ? 2 * (extent - 1)
                                               : extent;
  return move_axis(transform(parts_of(move_axis(node[0], axis, -2)), length, onesided, inverse), -2,
                   axis);
}

Results lower_stft(const Call& node) {
  const Value signal = node[0].rank() == 2 ? unsqueeze(node[0], {2}) : node[0];
  const Value window = node[2];
  const int64_t length = node[3]  ? to_integer(node[3].tensor())
                         : window ? window.extent(0)
                                  : signal.extent(1);
  if (length == Shape::free && node[3]) invalid("frame_length is {}", length);
  if (length == Shape::free || signal.extent(-1) == Shape::free)
    return node.when(shapes | constant(1) | constant(3), lower_stft);
  Value frames = frames_of(signal, 1, length, reshape(cast(node[1], DType::int64), Ints{}));
  if (window) frames = frames * unsqueeze(window, {1});
  return transform(parts_of(frames), length, node.flag("onesided", true), false);
}

// a - b cos(t) + c cos(2 t), with t from 0 to 2 pi.
Value cosine_window(const Call& node, double a, double b, double c = 0) {
  const Value size = reshape(cast(node[0], DType::float64), Ints{});
  const Value t =
      count_up(size) * (2 * std::numbers::pi) / (node.flag("periodic", true) ? size : size - 1);
  return cast(a - b * map(Function::cos, t) + c * map(Function::cos, t * 2),
              dtype_from(node.integer("output_datatype", 1)));
}

Results lower_hann_window(const Call& node) { return cosine_window(node, 0.5, 0.5); }
Results lower_blackman_window(const Call& node) { return cosine_window(node, 0.42, 0.5, 0.08); }

Results lower_hamming_window(const Call& node) {
  if (node.version() < 29) return cosine_window(node, 25.0 / 46, 21.0 / 46);
  return cosine_window(node, node.real("alpha", 0.54F), node.real("beta", 0.46F));
}

// Triangles between whole bins, whose corners are evenly spaced in mels.
Results lower_mel_weight_matrix(const Call& node) {
  const auto number = [&](size_t index) {
    return reshape(cast(node[index], DType::float64), Ints{});
  };
  const auto in_mels = [](Value hertz) { return map(Function::log1p, hertz / 700); };
  const Value corner_count = number(0) + 2;
  const Value low = in_mels(number(3));
  const Value mels = count_up(corner_count) * (in_mels(number(4)) - low) / corner_count + low;
  const Value corners =
      map(Function::floor, map(Function::expm1, mels) * 700 * (number(1) + 1) / number(2));
  const Value left = slice(corners, 0, 0, -2);
  const Value center = slice(corners, 0, 1, -1);
  const Value right = slice(corners, 0, 2, to_end);
  const Value bin = unsqueeze(count_up(map(Function::floor, number(1) / 2) + 1), {1});
  const Value slope = select(less(bin, center), (bin - left) / maximum(center - left, 1),
                             (right - bin) / maximum(right - center, 1));
  return cast(select(equal(bin, center), 1, maximum(slope, 0)),
              dtype_from(node.integer("output_datatype", 1)));
}

}  // namespace

Operators signal_operators() {
  static constexpr Operator table[] = {
      {"BlackmanWindow", lower_blackman_window},
      {"DFT", lower_dft, "", ranks | constant(1) | constant(2) | keeps_rank},
      {"HammingWindow", lower_hamming_window},
      {"HannWindow", lower_hann_window},
      {"MelWeightMatrix", lower_mel_weight_matrix},
      {"STFT", lower_stft, "", ranks | constant(1) | constant(3)},
  };
  return table;
}

}  // namespace forerun::import::onnx
