// The softmax of an expression, for the ops that are built on it.
#pragma once

#include "backends/gpu/planner.h"

namespace forerun::gpu {

// The most elements along the axis of a softmax or of a layer norm.
int64_t longest_row(const Traits& traits);

// Along the middle axis of x as [outer, length, inner].
ExpressionRef softmax(Planner& planner, const ExpressionRef& x, int64_t length, int64_t inner);

}  // namespace forerun::gpu
