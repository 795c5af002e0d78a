// Makes the ordinary ops work on strings, which only hosted ops may touch.
//
// An op that moves elements does not care what they are. So the strings are numbered, the op moves
// their numbers, and the strings are then fetched by the numbers that come out.
#pragma once

#include "graph/builder.h"

namespace forerun {

// Whether a node would bring strings to a back end.
bool involves_strings(const Op& op, const Values& operands);

// Adds the nodes that stand for such a node. Throws on an op that computes with numbers.
Values add_on_strings(Builder& builder, const Op& op, const Values& operands);

}  // namespace forerun
