// Arithmetic on the orders of transposes. Axis i of a result is axis order[i] of the operand.
#pragma once

#include "graph/builder.h"

namespace forerun::passes {

Ints inverse_order(const Ints& order);
// The one order that does the work of `first` and then `second`.
Ints compose_orders(const Ints& first, const Ints& second);
// The order that is left when the result's axes in the bit set `dropped` go from both sides.
Ints drop_axes(const Ints& order, unsigned dropped);

// Whether a transpose of a tensor of this shape moves elements, and not just axes of extent 1.
bool moves_data(const Ints& order, const Shape& shape);

// `transpose`, merged with a transpose that computes x, and left out if it changes nothing.
Value reorder(Value x, const Ints& order);

// The operand that takes the place of `operand`, which broadcasts to some x, beside
// `reorder(x, order)`.
Value reorder_broadcast(Value operand, const Ints& order);

// `reshape` to a shape with no extent 0 and at most one that is free. Otherwise nothing.
Value reshape_to(Value x, const Shape& shape);

}  // namespace forerun::passes
