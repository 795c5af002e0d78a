#include "import/common/ops/fourier.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "import/common/ops/lookup.h"

namespace forerun::import {
namespace {

// The tables grow with the square of the length.
constexpr int64_t longest_transform = 8192;

void check_length(int64_t length, int64_t bins) {
  if (length < 1 || bins < 1 || bins > length) {
    invalid("a Fourier transform cannot have length {} and {} terms", length, bins);
  }
  if (length > longest_transform) {
    fail(Error::Kind::limit, "a Fourier transform has length {}; the limit is {}", length,
         longest_transform);
  }
}

// x times the table gain[row] * cos(2 pi row column / length - phase), for as many rows as x has.
Value times_wave(Value x, const std::vector<double>& gains, int64_t columns, int64_t length,
                 double phase) {
  const int64_t most = std::ssize(gains);
  const int64_t rows = x.extent(-1) == Shape::free ? most : std::min(x.extent(-1), most);
  std::vector<double> wave(length);
  for (int64_t step = 0; step < length; ++step) {
    const double turns = static_cast<double>(step) / static_cast<double>(length);
    const double height = std::cos(2 * std::numbers::pi * turns - phase);
    // The sign of what rounding leaves of a zero would decide between phases of pi and -pi.
    wave[step] = std::abs(height) < 1e-12 ? 0 : height;
  }
  Tensor table(DType::float64, {rows, columns});
  double* next = table.values<double>().data();
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0, step = 0; column < columns; ++column) {
      *next++ = gains[row] * wave[step];
      step += row;
      if (step >= length) step -= length;
    }
  }
  Value weights = cast(x.builder().constant(table), x.dtype());
  if (x.extent(-1) == Shape::free) {
    weights = slice(weights, 0, x.builder().integers({0}), extent_of(x, -1));
  }
  return matmul(x.extent(-1) == rows ? x : slice(x, -1, 0, rows), weights);
}

constexpr double quarter_turn = std::numbers::pi / 2;

}  // namespace

Complex fourier(const Complex& x, int64_t length, int64_t bins, bool inverse) {
  check_length(length, bins);
  const std::vector<double> gains(length, inverse ? 1 / static_cast<double>(length) : 1);
  const double sine = inverse ? quarter_turn : -quarter_turn;
  const auto times = [&](Value part, double phase) {
    return times_wave(part, gains, bins, length, phase);
  };
  if (!x.imaginary) return {times(x.real, 0), times(x.real, sine)};
  return {times(x.real, 0) - times(x.imaginary, sine), times(x.real, sine) + times(x.imaginary, 0)};
}

Value inverse_real_fourier(const Complex& x, int64_t length) {
  check_length(length, 1);
  // Each term stands for its mirror image too, unless it is its own.
  std::vector<double> gains(length / 2 + 1, 2 / static_cast<double>(length));
  gains.front() /= 2;
  if (length % 2 == 0) gains.back() /= 2;
  const Value even = times_wave(x.real, gains, length, length, 0);
  return x.imaginary ? even - times_wave(x.imaginary, gains, length, length, quarter_turn) : even;
}

Value frames_of(Value signal, int64_t axis, int64_t length, Value step) {
  const Value spare = extent_of(signal, axis) - static_cast<double>(length);
  const Value starts = count_up(maximum(map(Function::floor_divide, spare, step) + 1, 0)) * step;
  const Value taps = count_up(signal.builder().integers({length}));
  return gather(signal, unsqueeze(starts, {1}) + taps, axis);
}

}  // namespace forerun::import
