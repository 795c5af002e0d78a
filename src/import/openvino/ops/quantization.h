// Recovers Quantize and Dequantize from the float arithmetic that IR spells them in.
#pragma once

#include "import/openvino/operators.h"

namespace forerun::import::openvino {

// A Multiply as a Dequantize, if it scales 8-bit integers behind a Convert and perhaps a Subtract.
// Otherwise no value.
Value as_dequantize(const Call& multiply);

// The 8-bit integers that x holds, if it is a FakeQuantize to whole numbers. Otherwise no value.
Value whole_levels(Value x);

}  // namespace forerun::import::openvino
