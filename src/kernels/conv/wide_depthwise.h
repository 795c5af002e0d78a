// Depthwise convolution by large windows, such as those of speech models.
//
// A few channels of a patch of the input are copied together, with their padding. The taps then
// read from the cache, however many channels lie between two pixels, and each load serves several.
#pragma once

#include <cstdint>

#include "core/window.h"
#include "kernels/conv/depthwise.h"
#include "kernels/part_scratch.h"

namespace forerun::kernels {

class WideDepthwise {
 public:
  static constexpr int64_t block_channels = 16;

  // One axis of the window. A patch has outputs that lie a dilation apart, and so share inputs.
  struct Axis : WindowAxis {
    int64_t x_step, y_step;  // From one pixel to the next, in floats.
    int64_t tap_step;
    int64_t most;  // The outputs of a patch.

    int64_t patches() const;
  };

  static bool suits(const WindowGeometry& window, int64_t channels);
  WideDepthwise(const WindowGeometry& window, int64_t batch, int64_t channels);

  int64_t scratch_count() const;  // In floats, for each thread.
  void operator()(const DepthwiseOperands& operands, PartScratch scratch, Workers workers) const;

 private:
  Axis along_, aside_;  // The first has the more taps.
  int64_t batch_;
};

}  // namespace forerun::kernels
