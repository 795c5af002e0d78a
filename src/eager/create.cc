#include "forerun/tensor/create.h"

#include <cmath>
#include <numbers>

#include "core/tensor/operands.h"
#include "kernels/elementwise/elementwise.h"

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

// Two numbers that are uniform in (0, 1] for each element of a run of a dense tensor's storage.
template <class T>
struct Draws {
  static constexpr int64_t most = 1024;
  T u[most];
  T v[most];

  // In storage, `channels` elements lie together that are `pixels` apart in row-major order.
  void draw(uint64_t key, int64_t channels, int64_t pixels, int64_t first, int64_t count) {
    const int64_t run = channels == 1 ? count : channels;
    const uint64_t step = (channels == 1 ? 1 : pixels) * sequence_step;
    int64_t channel = first % channels;
    int64_t pixel = first / channels % pixels;
    int64_t plane = first / channels / pixels * channels;
    for (int64_t at = 0; at < count; channel = 0) {
      uint64_t state = key + ((plane + channel) * pixels + pixel) * sequence_step;
      for (const int64_t end = std::min(count, at + run - channel); at < end; ++at, state += step) {
        const uint64_t bits = mix(state);
        u[at] = fraction(bits);
        v[at] = fraction(std::is_same_v<T, float> ? bits << 32 : mix(bits));
      }
      if (++pixel == pixels) pixel = 0, plane += channels;
    }
  }

  static T fraction(uint64_t bits) {
    constexpr int digits = std::numeric_limits<T>::digits;
    return static_cast<T>(static_cast<int64_t>(bits >> (64 - digits)) + 1) / (int64_t{1} << digits);
  }
};

// A random tensor as a formula of u, v and the four `numbers`, in that order.
struct Distribution {
  std::span<const Term> formula;
  std::array<double, 4> numbers;
};

template <class T>
void generate(const Distribution& distribution, uint64_t seed, const Tensor& result) {
  const bool interleaved = result.layout() == Layout::nhwc;
  const int64_t channels = interleaved ? result.shape()[1] : 1;
  const int64_t pixels = interleaved ? result.shape().count(2, 4) : 1;
  T numbers[4];
  std::copy(distribution.numbers.begin(), distribution.numbers.end(), numbers);
  tensor_workers().for_ranges(result.count(), 30, [&](int64_t begin, int64_t end, int /*part*/) {
    Draws<T> draws;
    const void* data[] = {draws.u, draws.v, numbers, numbers + 1, numbers + 2, numbers + 3};
    for (int64_t first = begin; first < end; first += draws.most) {
      const Shape run{std::min(draws.most, end - first)}, dense{1}, none;
      const kernels::Elementwise::Array drawn{dtype_of<T>, &run, &dense},
          number{dtype_of<T>, &none, &none};
      draws.draw(mix(seed + sequence_step), channels, pixels, first, run[0]);
      const kernels::Elementwise pass(distribution.formula,
                                      {{drawn, drawn, number, number, number, number}},
                                      {result.dtype(), &run, &dense});
      pass(data, static_cast<std::byte*>(result.data()) + first * size_of(result.dtype()));
    }
  });
}

Tensor sample(const Distribution& distribution, const Shape& shape, uint64_t seed, DType dtype,
              Layout layout) {
  if (!is_float(dtype)) misuse("random tensors hold floats, not {}", dtype);
  Tensor result(dtype, shape, layout);
  (dtype == DType::float64 ? generate<double> : generate<float>)(distribution, seed, result);
  return result;
}

// `hit` with the probability `rate`, and else `miss`.
Distribution chance(double rate, double hit, double miss) {
  if (!(rate >= 0 && rate <= 1)) misuse("the rate is {}, expected 0 to 1", rate);
  static constexpr Term formula[] = {{{F::less_equal}, {0, 2}}, {{F::select}, {6, 3, 4}}};
  return {formula, {rate, hit, miss}};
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
  static constexpr Term formula[] = {{{F::multiply}, {0, 2}}, {{F::add}, {6, 3}}};
  return sample({formula, {low - high, high}}, shape, seed, dtype, layout);
}

// Box and Muller's sqrt(-2 ln u) cos(2 pi v).
Tensor normal(const Shape& shape, double mean, double deviation, uint64_t seed, DType dtype,
              Layout layout) {
  if (!(deviation >= 0)) misuse("the deviation is {}, expected 0 or more", deviation);
  static constexpr Term formula[] = {
      {{F::log}, {0}}, {{F::multiply}, {6, 2}},  {{F::sqrt}, {7}},         {{F::multiply}, {1, 3}},
      {{F::cos}, {9}}, {{F::multiply}, {8, 10}}, {{F::multiply}, {11, 4}}, {{F::add}, {12, 5}}};
  return sample({formula, {-2, 2 * std::numbers::pi, deviation, mean}}, shape, seed, dtype, layout);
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
  return sample(chance(rate, 0, rate < 1 ? 1 / (1 - rate) : 0), shape, seed, dtype, layout);
}

ZoneoutMasks zoneout_masks(const Shape& shape, double rate, uint64_t seed, DType dtype,
                           Layout layout) {
  const Tensor mask = sample(chance(rate, 1, 0), shape, seed, dtype, layout);
  return {mask, 1 - mask};
}

}  // namespace forerun
