// The one kernel behind matrix products, convolutions and attention.
#pragma once

#include "backends/gpu/ops/product.h"
#include "backends/gpu/planner.h"

namespace forerun::gpu {

// Sums are taken in float32, in an order that follows from the sizes and the device alone.
ExpressionRef tiled_product(Planner& planner, const Product& product, const ExpressionRef& a,
                            const ExpressionRef& b);

}  // namespace forerun::gpu
