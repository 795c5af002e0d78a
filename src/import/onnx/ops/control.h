// The loop of Scan, for operators that are defined by one.
#pragma once

#include "core/function_ref.h"
#include "graph/builder.h"

namespace forerun::import::onnx {

// Runs `body` on the state and on one slice of each of `scanned` at a time, along axis 0. It gives
// the next state and then `stacked` items. The results are the last state and the stacks of items.
Values scan(const Values& state, const Values& scanned, size_t stacked,
            FunctionRef<Values(const Values&)> body);

}  // namespace forerun::import::onnx
