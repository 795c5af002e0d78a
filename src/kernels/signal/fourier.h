// The fast Fourier transform of any length, in float32 and float64.
//
// It is Stockham's form, with the real and imaginary parts apart, so no stage shuffles lanes. Many
// signals go one to a lane. A length with a prime factor above 7 becomes a convolution, by
// Bluestein's method. The libraries that Debian has do not fit: FFTW is under the GPL, and KISS FFT
// takes quadratic time on a prime length and has no vectors.
#pragma once

#include <cstdint>
#include <vector>

#include "core/threads/workers.h"
#include "forerun/tensor.h"

namespace forerun::kernels {

template <class T>
struct ComplexArray {
  T* real;
  T* imaginary;
};

template <class T>
class Fourier {
 public:
  // See `op::Fourier`. Each of the signals has `samples` elements.
  Fourier(int64_t signals, int64_t samples, int64_t length, int64_t bins);

  // In elements, for each thread.
  int64_t scratch_count() const { return 4 * plane_; }
  // A null imaginary part of x is zeros.
  void operator()(ComplexArray<const T> x, ComplexArray<T> y, FunctionRef<T*(int part)> scratch,
                  Workers workers) const;

 private:
  // Transforms `together` interleaved signals of `size_`, and gives whichever array has the result.
  ComplexArray<T> transform(ComplexArray<T> x, ComplexArray<T> spare, int64_t together) const;
  void plan_chirp();
  void run_group(ComplexArray<const T> x, ComplexArray<T> y, T* scratch, int64_t first) const;

  int64_t signals_, samples_, length_, bins_;
  int64_t size_;  // Of the transforms that are computed: the length, or that of the convolution.
  int64_t together_ = 1, plane_;
  std::vector<int> radices_;
  // Each is [2, count]. The last two are for Bluestein's method.
  Tensor roots_, chirp_, chirp_spectrum_;
};

}  // namespace forerun::kernels
