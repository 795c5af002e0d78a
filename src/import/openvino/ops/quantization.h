// Recovers Quantize and Dequantize from the float arithmetic that IR spells them in.
#pragma once

#include "import/openvino/operators.h"

namespace forerun::import::openvino {

// A Multiply as a Dequantize, if it scales 8-bit constants behind a Convert and perhaps a Subtract.
// Otherwise no value.
Value dequantized_weights(const Call& multiply);

}  // namespace forerun::import::openvino
