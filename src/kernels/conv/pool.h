// Maximum and average pooling of channels-last images.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/threads/workers.h"
#include "core/window.h"
#include "forerun/dtype.h"
#include "forerun/shape.h"

namespace forerun::kernels {

struct Pooling {
  DType dtype = DType::float32;  // A maximum may also be of int8 or uint8.
  bool average = false;
  bool counts_padding = false;  // Whether an average takes the padding for zeros.
  int64_t images = 1;
  WindowGeometry window;
  int64_t channels = 1;

  // Whether the lanes of a vector are neighbouring pixels of a picture with one channel. Its rows
  // then pass through `band` padded lines of scratch memory, which lie `line_pitch` floats apart.
  bool is_planar() const;
  static constexpr int64_t band = 8;
  int64_t line_pitch() const;

  size_t scratch_bytes(Workers workers) const;
  void operator()(const void* x, void* y, void* scratch, Workers workers) const;
};

// The same in float64, by a plain loop.
void pool_doubles(const Pooling& pooling, const double* x, double* y, Workers workers);

// Pools each of `count` boxes of x, whose shape is [images, height, width, channels], into one
// pixel of y. See `op::PoolBoxes`.
void pool_boxes(bool average, const Shape& shape, const float* x, const int32_t* boxes,
                int64_t count, float* y, Workers workers);

}  // namespace forerun::kernels
