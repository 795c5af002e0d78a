// The product of the Dot layer, which K.batch_dot is too.
#pragma once

#include "graph/builder.h"

namespace forerun::import::keras {

// For each sample, contracts the last axis of a with the first of b. The result has two axes at
// least.
Value sample_products(Value a, Value b);

}  // namespace forerun::import::keras
