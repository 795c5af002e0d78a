// The vector loops of the Fourier transform. An array is [place][signal], in both of its parts.
#pragma once

#include <cstdint>

#include "kernels/signal/fourier.h"

namespace forerun::kernels {

// With n = radix * count, and for runs of `stride` elements:
//   to[radix p + k] = w^(p k) * sum over j of from[p + j count] exp(-2 pi i j k / radix)
// where w = exp(-2 pi i / n) is roots[root_step].
template <class T>
struct Butterflies {
  int radix;  // 2, 3, 4, 5 or 7.
  int64_t count, stride, root_step;
  ComplexArray<const T> roots;
  ComplexArray<T> from, to;
};

template <class T>
void run_butterflies(const Butterflies<T>& stage);

// Multiplies each of `count` runs of `stride` elements by its own factor.
template <class T>
void multiply_runs(ComplexArray<T> x, ComplexArray<const T> factors, int64_t count, int64_t stride);

}  // namespace forerun::kernels
