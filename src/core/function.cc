#include "core/function.h"

namespace forerun {

std::string_view to_string(Function::Kind kind) {
  constexpr std::string_view names[] = {
      "identity",   "negate",    "abs",       "sign",       "clamp",      "floor",
      "ceil",       "round",     "sqrt",      "rsqrt",      "exp",        "expm1",
      "log",        "log1p",     "sin",       "cos",        "tan",        "asin",
      "acos",       "atan",      "sinh",      "cosh",       "tanh",       "asinh",
      "acosh",      "atanh",     "erf",       "sigmoid",    "softplus",   "softsign",
      "swish",      "gelu",      "gelu_tanh", "leaky_relu", "elu",        "hard_sigmoid",
      "hard_swish", "add",       "subtract",  "multiply",   "divide",     "floor_divide",
      "remainder",  "modulo",    "power",     "minimum",    "maximum",    "prelu",
      "atan2",      "bit_and",   "bit_or",    "bit_xor",    "shift_left", "shift_right",
      "equal",      "not_equal", "less",      "less_equal", "select"};
  static_assert(std::size(names) == Function::select + 1);
  return names[kind];
}

}  // namespace forerun
