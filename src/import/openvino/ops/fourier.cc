// Fourier transforms. A complex tensor has a last axis of 2.
#include "import/common/ops/fourier.h"

#include <cmath>

#include "graph/control_flow.h"
#include "import/openvino/operators.h"

namespace forerun::import::openvino {
namespace {

enum class Signal : uint8_t { complex, real_input, real_result };

Complex moved(const Complex& x, int64_t from, int64_t to) {
  return {move_axis(x.real, from, to), x.imaginary ? move_axis(x.imaginary, from, to) : Value()};
}

// The operands are x, the axes and their lengths. Of a real signal's spectrum only the first half
// is held, along the last of the axes.
template <Signal Kind, bool Inverse>
Value transform_axes(const Values& in) {
  Complex x =
      Kind == Signal::real_input ? Complex{in[0]} : Complex{pick(in[0], -1, 0), pick(in[0], -1, 1)};
  const Ints axes = in[1].integers(), lengths = in[2] ? in[2].integers() : Ints(axes.size(), -1);
  if (axes.empty() || axes.size() != lengths.size()) {
    invalid("it has the lengths {} for the axes {}", list_text(lengths), list_text(axes));
  }
  for (size_t at = 0; at < axes.size(); ++at) {
    const bool is_half = Kind != Signal::complex && at + 1 == axes.size();
    const int64_t extent = x.real.extent(axes[at]);
    const int64_t length = lengths[at] != -1    ? lengths[at]
                           : is_half && Inverse ? 2 * (extent - 1)
                                                : extent;
    const Complex line = moved(x, axes[at], -1);
    x = moved(is_half && Inverse
                  ? Complex{inverse_real_fourier(line, length)}
                  : fourier(line, length, is_half ? length / 2 + 1 : length, Inverse),
              -1, axes[at]);
  }
  return x.imaginary ? stack({x.real, x.imaginary}, -1) : x.real;
}

template <Signal Kind, bool Inverse>
Value transform(const Call& call) {
  const int rank = call[0].rank() + (Kind == Signal::real_input    ? 1
                                     : Kind == Signal::real_result ? -1
                                                                   : 0);
  const auto expand = [](const Values& in) { return Values{transform_axes<Kind, Inverse>(in)}; };
  return defer({call[0]}, {call[1], call.optional(2)},
               {{call[0].dtype(), Shape::filled(rank, Shape::free)}}, expand,
               op::Deferred::shapes)[0];
}

// Operand 1 in the middle of a frame, whose size is operand 2.
Value frame_window(const Call& call) {
  const int64_t length = call.constant(2), spare = checked_add(length, -call[1].extent(0));
  if (call[1].extent(0) == Shape::free || spare < 0) {
    invalid("the window {} does not fit frames of {}", call[1].type(), length);
  }
  return pad(call[1], {spare / 2}, {spare - spare / 2});
}

// (signal [batch?, samples], window, frame size, step)
Value transform_frames(const Call& call) {
  const Value window = frame_window(call);
  const int64_t length = window.extent(0);
  const Value frames = frames_of(call[0], -1, length, call.vector(3));
  const Complex terms = fourier({frames * window}, length, length / 2 + 1);
  const Value result = stack({terms.real, terms.imaginary}, -1);
  return call.flag("transpose_frames") ? move_axis(result, -3, -2) : result;
}

// Adds up frames [..., frames, length] that start `step` apart. Each is cut into pieces of one
// step, and the pieces with one number in all frames lie end to end.
Value overlap_and_add(Value frames, int64_t step) {
  const int64_t length = frames.extent(-1), pieces = divide_up(length, step);
  const auto widen = [&](Value x, int64_t before, int64_t after) {
    Ints front(x.rank()), back(x.rank());
    front.back() = before;
    back.back() = after;
    return pad(x, front, back);
  };
  frames = widen(frames, 0, pieces * step - length);
  Value sum;
  for (int64_t piece = 0; piece < pieces; ++piece) {
    const Value run = merge_axes(slice(frames, -1, piece * step, (piece + 1) * step), -2);
    const Value placed = widen(run, piece * step, (pieces - 1 - piece) * step);
    sum = sum ? sum + placed : placed;
  }
  return widen(sum, 0, length - pieces * step);
}

// (terms [batch?, bins, frames, 2], window, frame size, step, length?)
Value restore_signal(const Call& call) {
  constexpr int64_t most_pieces = 4096;
  const Value window = frame_window(call), terms = move_axis(call[0], -3, -2);
  const int64_t length = window.extent(0), step = call.constant(3);
  if (step < 1 || step > length || length / step > most_pieces) {
    unsupported("frames of {} that are {} apart are not supported", length, step);
  }
  Value frames = inverse_real_fourier({pick(terms, -1, 0), pick(terms, -1, 1)}, length) * window;
  if (call.flag("normalized")) frames = frames * std::sqrt(static_cast<double>(length));
  const Value weights = overlap_and_add(broadcast(window * window, extents_of(frames, -2)), step);
  const Value signal = select(equal(weights, 0), 0, overlap_and_add(frames, step) / weights);

  Builder& builder = call.builder();
  const int64_t margin = call.flag("center") ? length / 2 : 0;
  if (!call.optional(4)) return slice(signal, -1, margin, margin > 0 ? -margin : to_end);
  const Value rest = slice(signal, -1, margin, to_end), size = call.vector(4);
  const Value none = builder.integers(Ints(rest.rank() - 1));
  const Value missing = concat({none, maximum(size - extent_of(rest, -1), 0)}, 0);
  const Value padded = apply(op::Pad{}, {rest, {}, builder.integers(Ints(rest.rank())), missing});
  return slice(padded, -1, builder.integers({0}), size);
}

}  // namespace

Operators fourier_operators() {
  static constexpr Operator table[] = {
      {"DFT", transform<Signal::complex, false>},      {"IDFT", transform<Signal::complex, true>},
      {"IRDFT", transform<Signal::real_result, true>}, {"ISTFT", restore_signal},
      {"RDFT", transform<Signal::real_input, false>},  {"STFT", transform_frames},
  };
  return table;
}

}  // namespace forerun::import::openvino
