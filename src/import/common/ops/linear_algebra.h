// Solves and factors the square float matrices on the last two axes of a tensor. Each is a loop
// with one turn for each column, which works on the whole batch at once.
#pragma once

#include "graph/builder.h"

namespace forerun::import {

// The x for which a x = b. A singular matrix is an error of the run.
Value solve(Value a, Value b);
Value invert(Value a);
// The numbers [..., n] whose product is the determinant.
Value determinant_factors(Value a);
// The lower triangle l for which l l' = a. It reads only the lower triangle of a, and is NaN where
// that is not positive definite.
Value cholesky(Value a);

}  // namespace forerun::import
