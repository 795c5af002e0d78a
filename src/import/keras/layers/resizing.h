// Resizing of pictures, as layers and operators all name its methods.
#pragma once

#include <string_view>

#include "import/keras/call.h"

namespace forerun::import::keras {

// tf.image.resize, of channels-last pictures.
Value resize(Value x, Value size, std::string_view method = "bilinear", bool antialias = false);
// The same in the type of x. TensorFlow computes it in float32 whatever that is.
Value resize_floats(Value x, Value size, std::string_view method = "bilinear",
                    bool antialias = false);

// The Resizing layer and keras.ops.image.resize, which have the same options.
Value resize_images(const Call& call, const Ints& size);

}  // namespace forerun::import::keras
