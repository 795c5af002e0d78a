// Follows the known extents of a shape through the arithmetic that models do on shapes, so that
// reshaping to [batch, 7, 7, 64] gives a known type although the batch is free.
#pragma once

#include "graph/op.h"

namespace forerun {

// The elements of a node's only result, some of which may be `unknown_element`. Empty where nothing
// is known, and for any result that is not a short vector of int32 or int64.
Ints known_elements(const Op& op, const Operands& in, const Type& result);

}  // namespace forerun
