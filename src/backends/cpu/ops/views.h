// Lowers an op whose result is a strided view of its first operand.
#pragma once

#include <cstdint>

#include "backends/cpu/lowering.h"

namespace forerun::cpu {

// Result 0 holds the elements of `shape`, read from operand 0 with `strides` from `offset` on. It
// is an alias if they lie in order with no gaps, and a copy if not.
void lower_view(Lowering& node, const Shape& shape, const Strides& strides, int64_t offset = 0);

}  // namespace forerun::cpu
