// Resizes channels-last images by samples that were worked out beforehand.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/axis_samples.h"
#include "core/threads/workers.h"

namespace forerun::kernels {

// Copies pixels of any type. The samples of depth, height and width have one tap each.
class NearestResize {
 public:
  NearestResize(int64_t images, const std::array<AxisSamples, 3>& samples, int64_t pixel_bytes);
  void operator()(const void* x, void* y, Workers workers) const;

 private:
  int64_t images_;
  int64_t pixel_bytes_;
  int64_t image_bytes_;
  // Where each row of the result is read in an image, and each pixel of it in a row, in bytes.
  std::vector<int64_t> rows_;
  std::vector<int64_t> columns_;
};

// Interpolates [images, rows, columns, channels] floats. Each row of the result is blended from the
// input's rows, and its pixels then from those of the blend.
class Interpolation {
 public:
  Interpolation(int64_t images, AxisSamples rows, AxisSamples columns, int64_t channels);
  // The same along the middle axis of [images, rows, length] alone.
  Interpolation(int64_t images, AxisSamples rows, int64_t length);

  int64_t output_count() const { return images_ * rows_.output() * columns_.output() * channels_; }
  size_t scratch_bytes(Workers workers) const;
  void operator()(const float* x, float* y, void* scratch, Workers workers) const;

 private:
  int64_t images_;
  AxisSamples rows_;
  AxisSamples columns_;
  int64_t channels_;
};

}  // namespace forerun::kernels
