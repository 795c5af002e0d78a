#include "import/common/ops/fourier.h"

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/ops/fourier.h"
#include "import/common/ops/lookup.h"

namespace forerun::import {

// With its parts swapped before and after, the forward transform is the inverse one.
Complex fourier(const Complex& x, int64_t length, int64_t bins, bool inverse) {
  // A short one costs little in float64, and then leaves no noise where its terms cancel.
  constexpr int64_t short_length = 16;
  if (const DType dtype = x.real.dtype(); dtype != DType::float64 && length <= short_length) {
    const auto as = [](const Complex& z, DType to) {
      return Complex{cast(z.real, to), z.imaginary ? cast(z.imaginary, to) : Value()};
    };
    return as(fourier(as(x, DType::float64), length, bins, inverse), dtype);
  }
  const bool swaps = inverse && x.imaginary;
  const Values terms = x.real.builder().add(
      op::Fourier{length, bins}, swaps ? Values{x.imaginary, x.real} : Values{x.real, x.imaginary});
  if (!inverse) return {terms[0], terms[1]};
  const auto count = static_cast<double>(length);
  if (swaps) return {terms[1] / count, terms[0] / count};
  return {terms[0] / count, (0 - terms[1]) / count};
}

Value inverse_real_fourier(const Complex& x, int64_t length) {
  if (length < 1 || length > op::Fourier::longest)
    return fourier(x, length, length).real;  // Refuses.
  // Each term stands for its mirror image too, unless it is its own.
  const auto doubled = [&](Value part) {
    if (!part) return part;
    const Value half = slice(part, -1, 0, length / 2 + 1), bins = count_up(extent_of(half, -1));
    const Value is_mirrored = greater(bins, 0) & less(bins * 2, static_cast<double>(length));
    return half * (cast(is_mirrored, part.dtype()) + 1);
  };
  return fourier({doubled(x.real), doubled(x.imaginary)}, length, length, true).real;
}

Value frames_of(Value signal, int64_t axis, int64_t length, Value step) {
  const Value spare = extent_of(signal, axis) - static_cast<double>(length);
  const Value starts = count_up(maximum(map(Function::floor_divide, spare, step) + 1, 0)) * step;
  const Value taps = count_up(signal.builder().integers({length}));
  return gather(signal, unsqueeze(starts, {1}) + taps, axis);
}

}  // namespace forerun::import
