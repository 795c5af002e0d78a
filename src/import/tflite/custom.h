// Hands an operator to one that the user supplies.
#pragma once

#include "import/common/custom.h"
#include "import/tflite/operators.h"

namespace forerun::import::tflite {

// The attribute "options" holds the bytes of the custom options. If these are a FlexBuffers map,
// its entries are attributes too.
Values lower_custom(const CustomOperator& custom, Subgraph& subgraph,
                    const schema::OperatorRecord& record);

}  // namespace forerun::import::tflite
