// Moves a transpose from before one node to after it: op(transpose(x)) = transpose(op'(x)).
#pragma once

#include "graph/rewrite.h"

namespace forerun::passes {

// How many of a node's first operands a transpose can come through: all of an element-wise op's,
// one of a Slice's, none of a Conv's.
size_t sinkable_operands(const Node& node);

// Computes the node of `site` from `stored`, its operands as they are before a transpose by
// `order`. Gives nothing if there is no way to.
Value sink_transpose(const Site& site, const Values& stored, const Ints& order);

// `transposed` without its transpose, if that follows reshapes of another transpose which can do
// the work of both. Otherwise nothing.
Value merge_across_reshapes(Value transposed);

}  // namespace forerun::passes
