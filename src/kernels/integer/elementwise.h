// The 8-bit kernels that take no weights.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "core/window.h"
#include "kernels/integer/levels.h"

namespace forerun::kernels {

// The sum or the product of two quantised tensors. A difference has a negative scale.
struct IntegerPair {
  struct Operand {
    QuantParams levels;
    uint8_t flip;
    bool varies;  // Otherwise one element serves a whole call.
  };
  bool multiplies;
  Operand a, b;
  ResultQuantParams result;
  uint8_t result_flip;
  std::optional<FixedSum> fixed;  // Otherwise a sum is taken in float32.

  void operator()(const uint8_t* a, const uint8_t* b, uint8_t* y, int64_t count) const;
};

// y = table[x], on the bytes as they are stored.
using ByteTable = std::array<uint8_t, 256>;
void look_up(const ByteTable& table, const uint8_t* x, uint8_t* y, int64_t count);

// Average pooling over at most two axes.
struct IntegerAverage {
  WindowGeometry window;
  int64_t channels;
  bool counts_padding;
  QuantParams x;
  uint8_t x_flip;
  ResultQuantParams result;
  uint8_t result_flip;
  // The level that ties are rounded away from, or -1 if they go to even.
  int tie_level;

  // Computes the pixels [begin, end), counted over all images.
  void operator()(const uint8_t* x, uint8_t* y, int64_t begin, int64_t end) const;
};

// Those that were chosen for some floats.
struct DynamicQuantParams : QuantParams {
  float gain = 1;  // Steps for each unit.
};

// The least and the greatest of some floats and 0.
struct Extremes {
  float least = 0;
  float greatest = 0;

  // The levels that just cover them.
  DynamicQuantParams levels() const;
};
Extremes extremes_of(const float* x, int64_t count);

// Rounds floats to levels that cover them.
void to_levels(const float* x, const DynamicQuantParams& levels, uint8_t* y, int64_t count);

}  // namespace forerun::kernels
