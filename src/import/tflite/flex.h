// Flex operators, each of which carries a node of TensorFlow for that importer to lower.
#pragma once

#include <optional>
#include <string_view>

#include "import/tflite/operators.h"

namespace forerun::import::tflite {

inline constexpr std::string_view flex_prefix = "Flex";

// Whether the name is that of a Flex operator which the TensorFlow importer has.
bool is_known_flex(std::string_view name);
Values lower_flex(Operator& op);

// The parts of the result of a built-in operator that computes on complex numbers, which go the
// same way. Nothing for any other.
std::optional<Values> lower_complex_arithmetic(Operator& op);

}  // namespace forerun::import::tflite
