// The window function that spectrogram layers and tf.signal share.
#pragma once

#include "graph/builder.h"

namespace forerun::import::keras {

// Hann's window with a `mean` of 0.5, and Hamming's with 0.54. As in TensorFlow, one of even length
// is periodic, and one of odd length symmetric.
Value cosine_window(Builder& builder, int64_t length, double mean);

}  // namespace forerun::import::keras
