// What the nodes of `keras.ops` share with the TensorFlow functions and the functions in a Lambda.
#pragma once

#include <span>

#include "import/keras/call.h"

namespace forerun::import::keras {

// Tensors and plain numbers in the one type that they are computed in.
Values promoted(const Call& call, std::span<const Config> arguments);
Values promoted(const Call& call,
                const std::vector<std::reference_wrapper<const Config>>& arguments);

// NumPy's `tensordot`: sums the products over the axes that the two lists pair up.
Value contract(Value a, Value b, const Ints& axes_of_a, const Ints& axes_of_b);

// Each slice along an axis `count` times. The count is an int64 vector of one element.
Value repeat_each(Value x, int axis, Value count);

// Python's x[key].
Value index_with(const Call& call, Value x, const Config& key);

}  // namespace forerun::import::keras
