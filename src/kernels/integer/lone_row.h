// Takes one row of bytes through several dense layers. Each lasts a fraction of a microsecond, so
// this leaves out all that rows, windows and threads need.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "kernels/integer/convolution.h"

namespace forerun::kernels {

struct LoneRow {
  using Layers = std::vector<std::shared_ptr<const IntegerLayer>>;

  // All that a panel needs. The weights push everything else out of the L1 cache, so a pointer that
  // had to be followed would cost a wait.
  struct Panel {
    const std::byte* weights;
    const int32_t* start;
    const float *scales, *biases;
    int64_t quads;
    size_t from, to;  // Where the row and the panel's outputs lie in the scratch memory.
    int vectors;
    uint8_t zero, lowest, highest;
  };

  // Whether a layer has symmetric weights and gives bytes by one plain rounding.
  static bool takes(const IntegerLayer& layer);

  LoneRow(Layers given, DType x, DType y);
  void operator()(const uint8_t* x, uint8_t* y, uint8_t* scratch) const;

  Layers layers;
  std::vector<Panel> panels;
  int64_t inputs, outputs;
  uint8_t x_flip, y_flip;
  size_t scratch_bytes = 0, result = 0;
};

}  // namespace forerun::kernels
