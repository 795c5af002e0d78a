// Quantised tensors, as ONNX's operators and com.microsoft's both take them.
#pragma once

#include "import/onnx/call.h"

namespace forerun::import::onnx {

// A scale or a zero point is one number, or a vector along `axis`. A zero point that is absent is
// 0, and for `quantize` uint8.
Value dequantize(Value q, Value scale, Value zero_point, int64_t axis = 1);
Value quantize(Value x, Value scale, Value zero_point, int64_t axis = 1);

// The operand at `first`, with the two after it as its scale and its zero point.
Value dequantize_operand(const Call& node, size_t first, int64_t axis = 1);

// An int32 bias, whose scale is the product of the two given.
Value dequantize_bias(Value bias, Value scale, Value other_scale);

// -> (uint8, scale, zero point) that cover the range of x and 0.
Values quantize_dynamically(Value x);

// The exact int32 product of (a - a_zero) and (b - b_zero).
Value integer_matmul(Value a, Value b, Value a_zero, Value b_zero);

}  // namespace forerun::import::onnx
