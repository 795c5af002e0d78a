// The parts of a convolution that ConvLSTM shares.
#pragma once

#include "graph/ops/spatial.h"
#include "import/keras/call.h"

namespace forerun::import::keras {

// [taps..., inputs, outputs]
Shape kernel_shape(const Ints& taps, int64_t inputs, int64_t outputs);

// The window of a convolution with those taps. `padding` is the config's entry of that name.
op::Window convolution_window(const Ints& taps, const Config& padding, Ints strides,
                              Ints dilations);

}  // namespace forerun::import::keras
