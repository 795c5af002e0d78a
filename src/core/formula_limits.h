// The size of the largest `Formula`, which passes keep to and kernels make room for.
#pragma once

namespace forerun {

inline constexpr int most_formula_operands = 8;
inline constexpr int most_formula_terms = 16;

}  // namespace forerun
