// Discrete Fourier transforms of the last axis.
#pragma once

#include <cstdint>

#include "graph/builder.h"

namespace forerun::import {

// Complex numbers, as two float values of one shape. An absent imaginary part is zero.
struct Complex {
  Value real;
  Value imaginary;
};

// The first `bins` terms of the transform of x, which is first cut or padded with zeros to
// `length`. The inverse is divided by the length.
Complex fourier(const Complex& x, int64_t length, int64_t bins, bool inverse = false);

// The real signal of that length whose transform starts with x.
Value inverse_real_fourier(const Complex& x, int64_t length);

// Replaces an axis by two: the whole frames of `length` that start `step` apart, and their samples.
Value frames_of(Value signal, int64_t axis, int64_t length, Value step);

}  // namespace forerun::import
