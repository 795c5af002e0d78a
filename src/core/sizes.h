// Arithmetic on sizes, axes and shapes. What comes from a file goes through the checked forms.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "forerun/shape.h"

namespace forerun {

using Ints = std::vector<int64_t>;

constexpr int64_t divide_up(int64_t size, int64_t unit) { return (size + unit - 1) / unit; }
constexpr int64_t round_up(int64_t size, int64_t unit) { return divide_up(size, unit) * unit; }

// These throw a limit error where the result passes +-2^60, so that a size in bytes, or the sum of
// a few results, cannot overflow either.
int64_t checked_add(int64_t a, int64_t b);
int64_t checked_multiply(int64_t a, int64_t b);

// `axis` counted from the front. A negative one counts from the back. Throws if out of range.
int normalize_axis(int64_t axis, int rank);
// Bit i is set where `axes` names axis i.
unsigned axis_mask(std::span<const int64_t> axes, int rank);

Strides row_major_strides(const Shape& shape);
// NumPy's broadcasting. Extents may be free. Throws where the shapes do not agree.
Shape broadcast_shapes(const Shape& a, const Shape& b);
// The strides that read a tensor of `shape` and `strides` as if it had the larger shape `target`.
Strides broadcast_strides(const Shape& shape, const Strides& strides, const Shape& target);

// "[2, -1, 3]"
std::string list_text(std::span<const int64_t> numbers);

}  // namespace forerun
