// Branches and loops whose course the data decides, with all that they do to the heap.
#pragma once

#include "core/function_ref.h"
#include "import/torch/trace.h"

namespace forerun::import::torch {

// Two branches may leave things that no one value stands for, such as None and a tensor.
enum class OnDivergence : uint8_t {
  give_up,  // Nothing is changed.
  refuse,   // They become unknowns, which refuse the model if they are used.
};

// The condition is a boolean symbol or an unknown. A branch that raises becomes a requirement.
// Gives false where it gives up.
bool branch(Trace& trace, const Item& condition, FunctionRef<void()> if_true,
            FunctionRef<void()> if_false, OnDivergence policy);

// Appends to a list. One that grows in a loop of the graph becomes a stack.
void append_item(Trace& trace, const Item& list, const Item& item);

// `condition` gives a boolean or an unknown, and changes nothing.
void loop(Trace& trace, FunctionRef<Item()> condition, FunctionRef<void()> body);

}  // namespace forerun::import::torch
