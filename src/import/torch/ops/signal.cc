// Complex numbers and Fourier transforms.

#include <algorithm>
#include <cmath>
#include "import/common/ops/fourier.h"
#include "import/torch/ops/lowering.h"

namespace forerun::import::torch {
namespace {

// A real operand has no imaginary part.
Complex complex_of(const Call& call, Key key) {
  const Item item = call.item(key);
  if (!item.is(Item::complex)) return {to_float(call[key])};
  return {read(call.trace(), item.at(0)), read(call.trace(), item.at(1))};
}

Value imaginary_part(const Complex& x) { return x.imaginary ? x.imaginary : full_like(x.real, 0); }

Result complex_tensor(const Call& call, const Complex& x) {
  const Value imaginary = broadcast_to(imaginary_part(x), shape_of(x.real));
  return call.heap().compound(Item::complex,
                              {call.heap().tensor(x.real), call.heap().tensor(imaginary)});
}

Complex each(const Complex& x, FunctionRef<Value(Value)> change) {
  return {change(x.real), x.imaginary ? change(x.imaginary) : Value()};
}

// Which of the axes' transforms has a real side, of which the other holds half the terms.
enum Transform : uint8_t { forward, backward, from_real, to_real };

// `gain` multiplies each transform by its length to that power, and leaves a backward one a plain
// sum at 0.
Result transform(Call& call, Transform kind, const Ints& axes, const Ints& sizes, double gain) {
  Complex x = complex_of(call, 0);
  const bool inverse = kind == backward || kind == to_real;
  const int64_t count = std::ssize(axes);
  if (!sizes.empty() && sizes.size() != axes.size())
    invalid("{} sizes do not suit {} axes", sizes.size(), count);
  double factor = 1;
  for (int64_t step = 0; step < count; ++step) {
    const int64_t index = kind == to_real ? step : count - 1 - step, axis = axes[index];
    const bool is_half = index == count - 1 && kind >= from_real;
    int64_t length = sizes.empty() ? -1 : sizes[index];
    if (length < 0) length = call.fixed_extent(x.real, axis);
    if (is_half && inverse && (sizes.empty() || sizes[index] < 0)) length = 2 * (length - 1);
    x = each(x, [&](Value part) { return swap_axes(part, axis, -1); });
    x = is_half && inverse ? Complex{inverse_real_fourier(x, length)}
                           : fourier(x, length, is_half ? length / 2 + 1 : length, inverse);
    x = each(x, [&](Value part) { return swap_axes(part, axis, -1); });
    factor *= std::pow(length, gain + (inverse ? 1 : 0));
  }
  x = each(x, [&](Value part) { return factor == 1 ? part : part * factor; });
  return kind == to_real ? x.real : complex_tensor(call, x);
}

// With a `count` of 0 the axes are by default all, or as many as there are sizes.
template <Transform kind, int count>
Result lower_fft(Call& call) {
  const Ints sizes = call.integers(1);
  const int64_t implied = count > 0       ? count
                          : sizes.empty() ? complex_of(call, 0).real.rank()
                                          : std::ssize(sizes);
  const int norm = call.choice("norm", {"backward", "ortho", "forward"});
  const double gain = -0.5 * (kind == backward || kind == to_real ? 2 - norm : norm);
  return transform(call, kind, call.has("dim") ? call.integers("dim") : axes_between(-implied, 0),
                   sizes, gain);
}

Result lower_core_fft(Call& call, Transform kind, const Ints& sizes = {}) {
  return transform(call, kind, call.integers("dim"), sizes, -0.5 * call.number("normalization"));
}

Result lower_fft_c2r(Call& call) {
  Ints sizes(call.integers("dim").size(), -1);
  if (!sizes.empty()) sizes.back() = call.integer("last_dim_size");
  return lower_core_fft(call, to_real, sizes);
}

// The window, centred in a frame.
Value frame_window(Call& call, int64_t length, DType dtype) {
  const int64_t used = checked_add(call.integer("win_length", length), 0);
  const Value window = call.has("window") ? call.operand("window", dtype)
                                          : filled(call.builder().integers({used}), dtype, 1);
  return pad(window, {(length - used) / 2}, {length - used - (length - used) / 2});
}

Result lower_stft(Call& given) {
  const bool has_center = given.item(6).is(Item::text);
  Call call = has_center ? given.as(
                               "self n_fft hop_length win_length window center pad_mode normalized "
                               "onesided return_complex")
                         : given;
  if (call.flag("align_to_window")) unsupported("align_to_window is not supported");
  const int64_t length = checked_add(call.integer("n_fft"), 0);
  Value x = call[0];
  if (call.flag("center")) {
    Ints pads(normalize_axis(-1, x.rank()));
    pads.push_back(length / 2);
    x = pad(x, pads, pads,
            call.choice("pad_mode", {"reflect", "constant"}) == 0 ? op::Pad::reflect
                                                                  : op::Pad::constant);
  }
  const Value step = call.builder().integers({call.integer("hop_length", length / 4)});
  const double gain = call.flag("normalized") ? 1 / std::sqrt(length) : 1;
  const Value frames =
      frames_of(x, -1, length, step) * (frame_window(call, length, x.dtype()) * gain);
  const Complex terms =
      each(fourier({frames}, length, call.flag("onesided", true) ? length / 2 + 1 : length),
           [](Value part) { return swap_axes(part, -2, -1); });
  return call.flag("return_complex") ? complex_tensor(call, terms)
                                     : stack({terms.real, terms.imaginary}, -1);
}

Value lower_istft(Call& call) {
  if (call.flag("return_complex")) unsupported("a complex signal is not supported");
  const int64_t length = checked_add(call.integer("n_fft"), 0),
                step = call.integer("hop_length", length / 4);
  const Complex terms = call.item(0).is(Item::complex)
                            ? complex_of(call, 0)
                            : Complex{pick(call[0], -1, 0), pick(call[0], -1, 1)};
  const Value window = frame_window(call, length, terms.real.dtype());
  const Value frames = inverse_real_fourier(
      each(terms,
           [&](Value part) { return slice(swap_axes(part, -2, -1), -1, 0, length / 2 + 1); }),
      length);
  const Value starts = positions(frames, -2) * static_cast<double>(step);
  const Value places = reshape(unsqueeze(starts, {1}) + positions(frames, -1), Ints{-1});
  const Value total =
      (extent_of(frames, -2) - 1) * static_cast<double>(step) + static_cast<double>(length);
  const auto overlap = [&](Value parts) {
    const Value samples = move_axis(merge_axes(parts, parts.rank() - 2), -1, 0);
    return move_axis(reduce_segments(Function::add, samples, places, total, 0), 0, -1);
  };
  const Value envelope = overlap(broadcast(window * window, extents_of(frames, -2)));
  const Value signal =
      overlap(frames * (window * (call.flag("normalized") ? std::sqrt(length) : 1))) / envelope;
  const Value start = call.builder().integers({call.flag("center", true) ? length / 2 : 0});
  if (!call.has("length")) return slice(signal, -1, start, total - start);
  const Value missing =
      concat({extents_of(signal, 0, -1), maximum(start + call.sizes("length") - total, 0)}, 0);
  return slice(concat({signal, filled(missing, signal.dtype(), 0)}, -1), -1, start,
               start + call.sizes("length"));
}

template <int side>
Result lower_part(Call& call) {
  return side == 0 && call.item(0).is(Item::tensor) ? call.item(0) : call.item(0).at(side);
}

Result lower_conj(Call& call) {
  if (!call.item(0).is(Item::complex)) return call.item(0);
  return complex_tensor(call, {complex_of(call, 0).real, -complex_of(call, 0).imaginary});
}

constexpr std::string_view one_axis = "self n dim norm", many_axes = "self s dim norm";

}  // namespace

Operators signal_operators() {
  static constexpr Operator table[] = {
      {"_fft_c2c",
       [](Call& call) { return lower_core_fft(call, call.flag("forward") ? forward : backward); },
       "self dim normalization forward"},
      {"_fft_c2r", lower_fft_c2r, "self dim normalization last_dim_size"},
      {"_fft_r2c",
       [](Call& call) { return lower_core_fft(call, call.flag("onesided") ? from_real : forward); },
       "self dim normalization onesided"},
      {"angle",
       [](Call& call) {
         return map(Function::atan2, imaginary_part(complex_of(call, 0)), complex_of(call, 0).real);
       }},
      {"complex",
       [](Call& call) {
         return complex_tensor(call, {broadcast_to(call[0], shape_of(call[1])), call[1]});
       },
       "real imag"},
      {"conj", lower_conj},
      {"fft_fft", lower_fft<forward, 1>, one_axis},
      {"fft_fft2", lower_fft<forward, 2>, many_axes},
      {"fft_fftn", lower_fft<forward, 0>, many_axes},
      {"fft_ifft", lower_fft<backward, 1>, one_axis},
      {"fft_ifft2", lower_fft<backward, 2>, many_axes},
      {"fft_ifftn", lower_fft<backward, 0>, many_axes},
      {"fft_irfft", lower_fft<to_real, 1>, one_axis},
      {"fft_irfft2", lower_fft<to_real, 2>, many_axes},
      {"fft_irfftn", lower_fft<to_real, 0>, many_axes},
      {"fft_rfft", lower_fft<from_real, 1>, one_axis},
      {"fft_rfft2", lower_fft<from_real, 2>, many_axes},
      {"fft_rfftn", lower_fft<from_real, 0>, many_axes},
      {"imag", lower_part<1>},
      {"istft", lower_istft,
       "self n_fft hop_length win_length window center normalized onesided length return_complex"},
      {"polar",
       [](Call& call) {
         return complex_tensor(
             call, {call[0] * map(Function::cos, call[1]), call[0] * map(Function::sin, call[1])});
       },
       "abs angle"},
      {"real", lower_part<0>},
      {"stft", lower_stft,
       "self n_fft hop_length win_length window normalized onesided return_complex _ _ _ "
       "align_to_window"},
      {"view_as_complex",
       [](Call& call) {
         return complex_tensor(call, {pick(call[0], -1, 0), pick(call[0], -1, 1)});
       }},
      {"view_as_real",
       [](Call& call) {
         return stack({complex_of(call, 0).real, imaginary_part(complex_of(call, 0))}, -1);
       }},
  };
  return table;
}

Value complex_magnitude(Call& call) {
  const Complex x = complex_of(call, 0);
  return map(Function::sqrt, x.real * x.real + x.imaginary * x.imaginary);
}

Result complex_arithmetic(Call& call, Function::Kind kind) {
  if (call.number("alpha", 1) != 1) unsupported("alpha is not supported on complex numbers");
  const DType dtype = complex_of(call, call.item(0).is(Item::complex) ? 0 : 1).real.dtype();
  const auto convert = [&](Value part) { return cast(part, dtype); };
  const Complex a = each(complex_of(call, 0), convert);
  Complex b = each(complex_of(call, 1), convert);
  if (kind == Function::add || kind == Function::subtract) {
    return complex_tensor(
        call, {map(kind, a.real, b.real), map(kind, imaginary_part(a), imaginary_part(b))});
  }
  if (!b.imaginary)
    return complex_tensor(call, each(a, [&](Value part) { return map(kind, part, b.real); }));
  if (kind == Function::divide) {
    const Value square = b.real * b.real + b.imaginary * b.imaginary;
    b = {b.real / square, -b.imaginary / square};
  }
  const Value own = imaginary_part(a);
  return complex_tensor(call,
                        {a.real * b.real - own * b.imaginary, a.real * b.imaginary + own * b.real});
}

}  // namespace forerun::import::torch
