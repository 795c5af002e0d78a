// What MatMul and the convolutions have in common: operands (x, weights, bias?, residual?).
#pragma once

#include "backends/gpu/lowering.h"

namespace forerun::gpu {

// activation(sums + bias + residual). The residual is operand 3 if `has_residual`.
ExpressionRef finish_sums(const Lowering& node, ExpressionRef sums, bool has_residual,
                          const Function& activation);

// The whole node, by the vendor's routine if the device offers one.
ExpressionRef lower_product(const Lowering& node, const Product& product,
                            const Function& activation);

}  // namespace forerun::gpu
