// Runs a formula over tensors and scalars, by the rules of forerun/tensor/arithmetic.h.
#pragma once

#include <initializer_list>

#include "core/function.h"
#include "forerun/tensor/arithmetic.h"

namespace forerun::eager {

using Terms = std::initializer_list<Term>;
using Arguments = std::initializer_list<TensorOrScalar>;

// The type in which the arguments meet, and the shape that they broadcast to.
DType common_dtype(std::span<const TensorOrScalar> arguments);
Shape common_shape(Arguments arguments);

// All arguments are read in their common type, except the first of a formula that is one `select`.
Tensor evaluate(Terms formula, Arguments arguments);
void evaluate(Terms formula, Arguments arguments, const Tensor& out);

// Writes `source`, broadcast and cast, to `out`.
void assign(const TensorOrScalar& source, const Tensor& out);

}  // namespace forerun::eager
