#include "forerun/tensor/create.h"

#include <cmath>
#include <numbers>

#include "eager/evaluate.h"
#include "eager/operands.h"

namespace forerun {
namespace {

using F = Function;

// SplitMix64: number n of a sequence is a hash of its key plus n steps, so any can be made alone.
constexpr uint64_t sequence_step = 0x9e3779b97f4a7c15;

uint64_t mix(uint64_t bits) {
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

// Writes numbers [begin, end) of the storage of a dense tensor, in which `channels` elements that
// are `pixels` apart in row-major order lie together.
template <class T>
void draw(uint64_t key, int64_t channels, int64_t pixels, int64_t begin, int64_t end, T* to) {
  constexpr int digits = std::numeric_limits<T>::digits;
  constexpr T unit = T{1} / (int64_t{1} << digits);
  const int64_t run = channels == 1 ? end : channels;
  const uint64_t step = (channels == 1 ? 1 : pixels) * sequence_step;
  for (int64_t at = begin; at < end;) {
    const int64_t pixel = at / channels;
    const int64_t channel = at % channels;
    const int64_t index = (pixel / pixels * channels + channel) * pixels + pixel % pixels;
    uint64_t state = key + index * sequence_step;
    for (const int64_t stop = std::min(end, at + run - channel); at < stop; ++at, state += step) {
      to[at] = static_cast<T>(static_cast<int64_t>(mix(state) >> (64 - digits)) + 1) * unit;
    }
  }
}

// Uniform in (0, 1], in float64 for float64 and else in float32.
Tensor unit_uniform(const Shape& shape, uint64_t seed, DType dtype, Layout layout) {
  if (!is_float(dtype)) misuse("random tensors hold floats, not {}", dtype);
  const bool wide = dtype == DType::float64;
  Tensor result(wide ? dtype : DType::float32, shape, layout);
  const int64_t channels = layout == Layout::nhwc ? shape[1] : 1;
  const int64_t pixels = layout == Layout::nhwc ? shape[2] * shape[3] : 1;
  const uint64_t key = mix(seed + sequence_step);
  eager::workers().for_ranges(result.count(), 12, [&](int64_t begin, int64_t end, int /*part*/) {
    if (wide) return draw(key, channels, pixels, begin, end, static_cast<double*>(result.data()));
    draw(key, channels, pixels, begin, end, static_cast<float*>(result.data()));
  });
  return result;
}

// True with the probability `rate`.
Tensor chances(const Shape& shape, double rate, uint64_t seed, DType dtype, Layout layout) {
  if (!(rate >= 0 && rate <= 1)) misuse("the rate is {}, expected 0 to 1", rate);
  return unit_uniform(shape, seed, dtype, layout) <= rate;
}

}  // namespace

void check_row_shape(const Shape& first, const Shape& other) {
  if (first != other) misuse("a nested list has rows of the shapes {} and {}", first, other);
}

Tensor full(const Shape& shape, const TensorOrScalar& value, DType dtype, Layout layout) {
  Tensor result(dtype, shape, layout);
  result.fill(value);
  return result;
}

Tensor arange(double start, double stop, double step, DType dtype) {
  const double count = std::ceil((stop - start) / step);
  if (step == 0 || !(count < 0x1p60)) {
    misuse("a range from {} to {} in steps of {} has no end", start, stop, step);
  }
  Tensor exact(DType::float64, {static_cast<int64_t>(std::max(count, 0.0))});
  int64_t index = 0;
  for (double& value : exact.values<double>()) value = start + static_cast<double>(index++) * step;
  return exact.cast(dtype);
}

Tensor uniform(const Shape& shape, double low, double high, uint64_t seed, DType dtype,
               Layout layout) {
  if (!(low <= high)) misuse("the range from {} to {} is empty", low, high);
  const Tensor result = unit_uniform(shape, seed, dtype, layout);
  add_scaled(high, low - high, result, result);
  return result.cast(dtype);
}

// Box and Muller's sqrt(-2 ln u) cos(2 pi v).
Tensor normal(const Shape& shape, double mean, double deviation, uint64_t seed, DType dtype,
              Layout layout) {
  if (!(deviation >= 0)) misuse("the deviation is {}, expected 0 or more", deviation);
  const Tensor u = unit_uniform(shape, seed, dtype, layout);
  const Tensor v = unit_uniform(shape, mix(~seed), dtype, layout);
  eager::evaluate({{{F::log}, {0}},
                   {{F::multiply}, {6, 2}},
                   {{F::sqrt}, {7}},
                   {{F::multiply}, {1, 3}},
                   {{F::cos}, {9}},
                   {{F::multiply}, {8, 10}},
                   {{F::multiply}, {11, 4}},
                   {{F::add}, {12, 5}}},
                  {u, v, -2, 2 * std::numbers::pi, deviation, mean}, u);
  return u.cast(dtype);
}

Tensor initialize(const Shape& shape, Initializer initializer, uint64_t seed, DType dtype,
                  Layout layout) {
  if (shape.rank() < 2 || !shape.is_static()) {
    misuse("weights have the shape (outputs, inputs, ...), not {}", shape);
  }
  using enum Initializer;
  const auto taps = static_cast<double>(shape.count(2, shape.rank()));
  const double fan_in = std::max(1.0, static_cast<double>(shape[1]) * taps);
  const double fan_out = static_cast<double>(shape[0]) * taps;
  double variance = 1 / fan_in;
  if (initializer == xavier_normal || initializer == xavier_uniform)
    variance = 2 / (fan_in + fan_out);
  if (initializer == he_normal || initializer == he_uniform) variance = 2 / fan_in;
  if (initializer == lecun_normal || initializer == xavier_normal || initializer == he_normal) {
    return normal(shape, 0, std::sqrt(variance), seed, dtype, layout);
  }
  const double bound = std::sqrt(3 * variance);
  return uniform(shape, -bound, bound, seed, dtype, layout);
}

Tensor dropout_mask(const Shape& shape, double rate, uint64_t seed, DType dtype, Layout layout) {
  const Tensor dropped = chances(shape, rate, seed, dtype, layout);
  return where(dropped, 0, full({}, rate < 1 ? 1 / (1 - rate) : 0, dtype));
}

ZoneoutMasks zoneout_masks(const Shape& shape, double rate, uint64_t seed, DType dtype,
                           Layout layout) {
  const Tensor mask = chances(shape, rate, seed, dtype, layout).cast(dtype);
  return {mask, 1 - mask};
}

}  // namespace forerun
