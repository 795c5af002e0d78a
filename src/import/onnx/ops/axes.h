// Lists of axes and values that follow an axis, as many operators need them.
#pragma once

#include "graph/builder.h"

namespace forerun::import::onnx {

// first, first + 1, ... end - 1
Ints axes_between(int64_t first, int64_t end);

// x with axes of extent 1 after its own, so that a vector broadcasts along the axis that has
// `count` axes after it.
Value with_trailing_axes(Value x, int64_t count);

// 0, 1, ... for each place along an axis of x, as int64.
Value positions(Value x, int64_t axis);

// Repeats each place along an axis `times` times in a row.
Value repeat_each(Value x, int64_t axis, int64_t times);

// A float32 vector.
Value real_vector(Builder& builder, const std::vector<float>& values);

}  // namespace forerun::import::onnx
