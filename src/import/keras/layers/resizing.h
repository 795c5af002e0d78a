// Resizing of pictures, as layers and operators all name its methods.
#pragma once

#include "graph/ops/spatial.h"
#include "import/keras/call.h"

namespace forerun::import::keras {

// What tf.image.resize does for a method such as "bilinear", which is the default.
op::Resize resize_method(const Config& method, bool antialias = false);

// The Resizing layer and keras.ops.image.resize, which have the same options.
Value resize_images(const Call& call, const Ints& size);

}  // namespace forerun::import::keras
