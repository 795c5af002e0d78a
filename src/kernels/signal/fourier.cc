#include "kernels/signal/fourier.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <utility>

#include "core/sizes.h"
#include "kernels/gemm/panel.h"
#include "kernels/movement/copy.h"
#include "kernels/signal/butterflies.h"

namespace forerun::kernels {
namespace {

// Empty where the size has another factor. Powers of two come first, so that the runs of a lone
// signal soon fill whole vectors.
std::vector<int> radices_of(int64_t size) {
  std::vector<int> radices;
  for (const int radix : {4, 2, 3, 5, 7}) {
    for (; size % radix == 0; size /= radix) radices.push_back(radix);
  }
  return size == 1 ? radices : std::vector<int>();
}

// The least of at least `count` that has small factors and is quick on vectors.
int64_t convolution_size(int64_t count) {
  int64_t size = round_up(count, 16);
  while (radices_of(size).empty()) size += 16;
  return size;
}

template <class T>
Tensor complex_table(int64_t count) {
  return {std::is_same_v<T, float> ? DType::float32 : DType::float64, {2, count}};
}

template <class T>
ComplexArray<T> parts_of(const Tensor& table) {
  auto* first = static_cast<T*>(const_cast<void*>(table.data()));
  return {first, first + table.shape()[1]};
}

// Sets an element to exp(-2 pi i step / period). A quarter turn gives exact zeros, whose signs
// would otherwise decide between phases of pi and -pi.
template <class T>
void set_root(ComplexArray<T> table, int64_t at, int64_t step, int64_t period) {
  const double angle =
      -2 * std::numbers::pi * static_cast<double>(step) / static_cast<double>(period);
  const auto exact = [is_quarter = 4 * step % period == 0](double part) {
    return static_cast<T>(is_quarter ? std::round(part) + 0.0 : part);
  };
  table.real[at] = exact(std::cos(angle));
  table.imaginary[at] = exact(std::sin(angle));
}

// With its parts swapped before and after, the forward transform is the inverse one, unscaled.
template <class T>
ComplexArray<T> swapped(ComplexArray<T> x) {
  return {x.imaginary, x.real};
}

}  // namespace

template <class T>
Fourier<T>::Fourier(int64_t signals, int64_t samples, int64_t length, int64_t bins)
    : signals_(signals),
      samples_(samples),
      length_(length),
      bins_(bins),
      size_(length == 1 || !radices_of(length).empty() ? length : convolution_size(2 * length - 1)),
      radices_(radices_of(size_)),
      roots_(complex_table<T>(size_)) {
  const int64_t vector_bytes = panel_kernels().lanes * int64_t{sizeof(float)};
  const int64_t lanes = vector_bytes / int64_t{sizeof(T)};
  constexpr int64_t most_bytes = 8 << 20;
  if (2 * signals > lanes && 4 * size_ * vector_bytes <= most_bytes) together_ = lanes;
  // The planes fall into different sets of the cache.
  plane_ = round_up(size_ * together_, 64) + 16;
  for (int64_t step = 0; step < size_; ++step) set_root(parts_of<T>(roots_), step, step, size_);
  if (size_ != length) plan_chirp();
}

// As n k = (n^2 + k^2 - (k - n)^2) / 2, the transform is the chirp exp(-pi i k^2 / length) times
// the convolution of the chirped signal with the chirp's conjugate.
template <class T>
void Fourier<T>::plan_chirp() {
  chirp_ = complex_table<T>(length_);
  Tensor first = complex_table<T>(size_), second = complex_table<T>(size_);
  const ComplexArray<T> chirp = parts_of<T>(chirp_), filter = parts_of<T>(first);
  std::fill_n(filter.real, 2 * size_, T{0});
  for (int64_t k = 0; k < length_; ++k) {
    set_root(chirp, k, k * k % (2 * length_), 2 * length_);
    for (const int64_t at : {k, (size_ - k) % size_}) {
      filter.real[at] = chirp.real[k] / static_cast<T>(size_);
      filter.imaginary[at] = -chirp.imaginary[k] / static_cast<T>(size_);
    }
  }
  const bool is_in_first = transform(filter, parts_of<T>(second), 1).real == filter.real;
  chirp_spectrum_ = std::move(is_in_first ? first : second);
}

template <class T>
ComplexArray<T> Fourier<T>::transform(ComplexArray<T> x, ComplexArray<T> spare,
                                      int64_t together) const {
  int64_t done = 1;
  for (const int radix : radices_) {
    run_butterflies<T>(
        {radix, size_ / done / radix, done * together, done, parts_of<const T>(roots_), x, spare});
    std::swap(x, spare);
    done *= radix;
  }
  return x;
}

template <class T>
void Fourier<T>::run_group(ComplexArray<const T> x, ComplexArray<T> y, T* scratch,
                           int64_t first) const {
  const int64_t count = std::min(together_, signals_ - first), kept = std::min(samples_, length_);
  const ComplexArray<T> one{scratch, scratch + plane_};
  const ComplexArray<T> other{scratch + 2 * plane_, scratch + 3 * plane_};
  const StridedCopy interleave(sizeof(T), {count, kept}, {samples_, 1}, {1, together_});
  for (const auto& [from, to] : {std::pair(x.real, one.real), {x.imaginary, one.imaginary}}) {
    const int64_t covered = from != nullptr && count == together_ ? kept * together_ : 0;
    std::fill(to + covered, to + size_ * together_, T{0});
    if (from != nullptr && kept > 0) interleave(from + first * samples_, to);
  }

  const bool convolves = size_ != length_;
  if (convolves) multiply_runs(one, parts_of<const T>(chirp_), kept, together_);
  ComplexArray<T> terms = transform(one, other, together_);
  if (convolves) {
    multiply_runs(terms, parts_of<const T>(chirp_spectrum_), size_, together_);
    terms = swapped(transform(swapped(terms), terms.real == one.real ? other : one, together_));
    multiply_runs(terms, parts_of<const T>(chirp_), bins_, together_);
  }
  // The terms of a real signal that are their own mirror images are real.
  if (x.imaginary == nullptr) {
    for (const int64_t bin : {int64_t{0}, length_ % 2 == 0 ? length_ / 2 : 0}) {
      std::fill_n(terms.imaginary + bin * together_, together_, T{0});
    }
  }

  const StridedCopy separate(sizeof(T), {count, bins_}, {1, together_}, {bins_, 1});
  if (y.real != nullptr) separate(terms.real, y.real + first * bins_);
  if (y.imaginary != nullptr) separate(terms.imaginary, y.imaginary + first * bins_);
}

template <class T>
void Fourier<T>::operator()(ComplexArray<const T> x, ComplexArray<T> y,
                            FunctionRef<T*(int part)> scratch, Workers workers) const {
  const int64_t cost = 2 * plane_ * std::bit_width(static_cast<uint64_t>(size_));
  workers.for_ranges(divide_up(signals_, together_), cost,
                     [&](int64_t begin, int64_t end, int part) {
                       for (; begin < end; ++begin)
                         run_group(x, y, scratch(part), begin * together_);
                     });
}

template class Fourier<float>;
template class Fourier<double>;

}  // namespace forerun::kernels
