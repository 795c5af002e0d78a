// Keras's activations, by the names that configs give them.
#pragma once

#include <optional>
#include <string_view>

#include "core/function.h"
#include "graph/builder.h"
#include "import/keras/config.h"

namespace forerun::import::keras {

// `options` holds the activation's own arguments, such as `alpha`, if they are not the defaults.
Value apply_activation(std::string_view name, Value x, const Config& options = {});

// The activation as one function, which a recurrent cell can apply, if it is one.
std::optional<Function> activation_function(std::string_view name, const Config& options = {});

// A softmax over several axes, in which the places where `mask` is false count for nothing.
Value masked_softmax(Value x, const Ints& axes, Value mask, bool zeroes_masked);

// What stands for minus infinity in a score: any sum with it is itself, and it overflows nothing.
inline constexpr double masked_score = -1e30;

}  // namespace forerun::import::keras
