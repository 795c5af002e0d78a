// The logarithm of a sum of exponentials, without overflow.
#pragma once

#include "graph/builder.h"

namespace forerun::import {

Value log_sum_exp(Value x, const Ints& axes, bool keep_axes);

}  // namespace forerun::import
