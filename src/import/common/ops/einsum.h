// Einstein summation, composed of matrix products, transposes and sums.
#pragma once

#include <string_view>

#include "graph/builder.h"

namespace forerun::import {

// As NumPy's `einsum`: any number of operands, "...", repeated labels and an implicit result.
// Operands are contracted from left to right.
Value einsum(std::string_view equation, const Values& operands);

}  // namespace forerun::import
