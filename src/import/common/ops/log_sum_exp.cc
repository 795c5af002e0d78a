#include "import/common/ops/log_sum_exp.h"

#include <cmath>

#include "graph/arithmetic.h"
#include "graph/arrange.h"

namespace forerun::import {

Value log_sum_exp(Value x, const Ints& axes, bool keep_axes) {
  const Value largest = reduce(Reduction::max, x, axes, true);
  // An infinity taken from itself would be NaN.
  const Value shift = select(less(map(Function::abs, largest), INFINITY), largest, 0);
  const Value sum = reduce(Reduction::sum, map(Function::exp, x - shift), axes, true);
  const Value result = map(Function::log, sum) + shift;
  return keep_axes ? result : squeeze(result, axes);
}

}  // namespace forerun::import
