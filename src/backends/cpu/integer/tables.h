// Turns element-wise arithmetic on one tensor of bytes into a table.
#pragma once

#include "graph/builder.h"

namespace forerun::cpu {

// `bytes` by way of `IntegerTable`, if it follows element for element from one other tensor of
// bytes and single numbers. Otherwise none.
Value as_table(Value bytes);

}  // namespace forerun::cpu
