// What the nodes of `keras.ops` share with the TensorFlow functions that Keras 2 turns into layers.
#pragma once

#include <span>

#include "import/keras/call.h"

namespace forerun::import::keras {

// Tensors and plain numbers in the one type that they are computed in.
Values promoted(const Call& call, std::span<const Config> arguments);
Values promoted(const Call& call,
                const std::vector<std::reference_wrapper<const Config>>& arguments);

// Python's x[key].
Value index_with(const Call& call, Value x, const Config& key);

}  // namespace forerun::import::keras
