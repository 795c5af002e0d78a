// The element-wise functions as source text, and as expressions.
#pragma once

#include <array>
#include <string>

#include "backends/gpu/planner.h"
#include "core/function.h"

namespace forerun::gpu {

// The function of scalar variables. `dtype` is that of the last one.
std::string function_text(const Function& function, DType dtype,
                          const std::array<std::string, 3>& operands);

// The function of equally long operands.
ExpressionRef apply_function(Planner& planner, const Function& function, Expressions operands);

}  // namespace forerun::gpu
