// Branches, loops and lowerings that wait for binding.
//
// A body is a function that adds nodes to the same builder, and may read any value from outside.
// The values that it makes must not be used outside it, unless they are constant.
#pragma once

#include "core/function_ref.h"
#include "graph/builder.h"
#include "graph/ops/control.h"

namespace forerun {

// The condition has one element. If it is constant, only the branch that it takes is built.
Values if_else(Value condition, FunctionRef<Values()> if_true, FunctionRef<Values()> if_false);

// while (condition(variables)) variables = body(variables). A variable keeps its number type and
// may change its shape, in which case `body` is called again with looser types.
Values while_loop(const Values& initial, FunctionRef<Value(const Values&)> condition,
                  FunctionRef<Values(const Values&)> body);

// Gives x. A run that needs it fails with the message unless `holds`, which has one element, is
// true.
Value check(Value x, Value holds, std::string message, Error::Kind kind = Error::Kind::usage);

// Calls `expand` on `operands` followed by `parameters`, once the ranks (or whole shapes) of the
// operands are known and the parameters are constant: now if that is so, else on binding. Any of
// them may be absent. `results` is what is known of the results before then.
//
// `expand` outlives the import, so it must capture by value, and capture no `Value` and nothing
// that points into the file. It must add no branch or loop and no shape that depends on data.
Values defer(const Values& operands, const Values& parameters, const Types& results,
             op::Deferred::Expansion expand, op::Deferred::Need need = op::Deferred::ranks);

// The common case of `defer`: one result, with the number type of the first operand.
Value defer(const Values& operands, const Values& parameters,
            std::function<Value(const Values&)> expand,
            op::Deferred::Need need = op::Deferred::ranks);

}  // namespace forerun
