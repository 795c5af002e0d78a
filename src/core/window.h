// A window that slides over 1 to 3 spatial axes, as convolution and pooling have it.
#pragma once

#include <array>
#include <cstdint>

namespace forerun {

// The window along one axis, with every size known. Tap t of output o reads the input at
// o * stride + t * dilation - pad_before. In a transposed convolution input and output swap roles.
struct WindowAxis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;

  int64_t span() const { return (taps - 1) * dilation + 1; }
};

// Depth, height and width. A window over fewer axes leaves the first ones at their defaults.
struct WindowGeometry : std::array<WindowAxis, 3> {
  int64_t product(int64_t WindowAxis::*size) const {
    return (*this)[0].*size * ((*this)[1].*size) * ((*this)[2].*size);
  }
  int64_t input_pixels() const { return product(&WindowAxis::input); }
  int64_t output_pixels() const { return product(&WindowAxis::output); }
  int64_t taps() const { return product(&WindowAxis::taps); }
};

}  // namespace forerun
