// What the operators on variables share with those on lookup tables.
#pragma once

#include "core/function_ref.h"
#include "import/tensorflow/call.h"
#include "import/tensorflow/session.h"

namespace forerun::import::tensorflow {

// Gives the handle of the resource that a node names.
Items declare(Session& session, const NodeDef& node, const Items& inputs);
// The resource whose handle is the first input.
Resource& target(const Items& inputs);
// Calls `lower` on the value of the variable that is the first input, and on the other inputs.
Value on_variable(Session& session, const NodeDef& node, Items inputs,
                  FunctionRef<Value(const Call&)> lower);

}  // namespace forerun::import::tensorflow
