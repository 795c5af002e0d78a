// Reshaping, slicing and joining the values of a graph. Axes may count from the back, and no
// function needs a static shape.
#pragma once

#include <cstdint>

#include "graph/builder.h"
#include "graph/ops/indexing.h"
#include "graph/ops/movement.h"

namespace forerun {

// The end of a slice that runs to the end of its axis, forwards or backwards.
inline constexpr int64_t to_end = INT64_MAX;
inline constexpr int64_t to_front = INT64_MIN;

// The extents of x, of one of its axes, or of axes [first, end), as an int64 vector.
Value shape_of(Value x);
Value extent_of(Value x, int64_t axis);
Value extents_of(Value x, int64_t first, int64_t end = to_end);

// One extent may be -1. In the second form 0 copies the extent of the same axis of x.
Value reshape(Value x, Value shape);
Value reshape(Value x, const Ints& shape);
// Merges axes [first, end) into one.
Value merge_axes(Value x, int64_t first, int64_t end = to_end);
// Splits one axis into several with the given extents, one of which may be -1.
Value split_axis(Value x, int64_t axis, const Ints& extents);
Value squeeze(Value x, const Ints& axes);
Value unsqueeze(Value x, const Ints& axes);

Value transpose(Value x, const Ints& order);
// These need the rank of x. The last two move axis 1 to the back, and the last axis to 1.
Value move_axis(Value x, int64_t from, int64_t to);
inline Value to_channels_last(Value x) { return move_axis(x, 1, -1); }
inline Value to_channels_first(Value x) { return move_axis(x, -1, 1); }

Value broadcast(Value x, Value shape);
// A tensor with the shape and type of x that holds one number.
Value full_like(Value x, double number);

// x[start:end:step] along one axis. In the second form the bounds have one element each.
Value slice(Value x, int64_t axis, int64_t start, int64_t end, int64_t step = 1);
Value slice(Value x, int64_t axis, Value start, Value end);
Value reverse(Value x, int64_t axis);
// x at one index along an axis, which is dropped.
Value pick(Value x, int64_t axis, int64_t index);
Value gather(Value x, Value indices, int64_t axis = 0);

Value concat(const Values& parts, int64_t axis);
Value stack(const Values& parts, int64_t axis);
// Into `count` equal parts, or into parts of the sizes in a vector of `count` integers, of which
// one may be -1.
Values split(Value x, int64_t axis, int64_t count);
Values split(Value x, int64_t axis, Value sizes, int64_t count);

// One amount for each axis. A negative amount crops.
Value pad(Value x, const Ints& before, const Ints& after, op::Pad::Mode mode = op::Pad::constant,
          Value fill = {});

// The coordinates of the elements that are not zero, as int64 [count, rank].
Value nonzero(Value x);

}  // namespace forerun
