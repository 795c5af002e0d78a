#include "core/sizes.h"

#include <algorithm>

#include "core/fail.h"

namespace forerun {
namespace {

constexpr int64_t largest_size = int64_t{1} << 60;

int64_t checked(bool overflowed, int64_t result, int64_t a, char sign, int64_t b) {
  if (overflowed || result >= largest_size || result <= -largest_size) {
    fail(Error::Kind::limit, "the size {} {} {} is too large", a, sign, b);
  }
  return result;
}

}  // namespace

int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  const bool overflowed = __builtin_add_overflow(a, b, &sum);
  return checked(overflowed, sum, a, '+', b);
}

int64_t checked_multiply(int64_t a, int64_t b) {
  int64_t product = 0;
  const bool overflowed = __builtin_mul_overflow(a, b, &product);
  return checked(overflowed, product, a, 'x', b);
}

int normalize_axis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) misuse("axis {} is out of range for rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

unsigned axis_mask(std::span<const int64_t> axes, int rank) {
  unsigned mask = 0;
  for (const int64_t axis : axes) mask |= 1U << normalize_axis(axis, rank);
  return mask;
}

Strides row_major_strides(const Shape& shape) {
  Strides strides = shape;
  int64_t step = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    strides[axis] = step;
    step = checked_multiply(step, std::max<int64_t>(shape[axis], 1));
  }
  return strides;
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  Shape result = a.rank() >= b.rank() ? a : b;
  const Shape& shorter = a.rank() >= b.rank() ? b : a;
  for (int axis = 0; axis < shorter.rank(); ++axis) {
    int64_t& extent = result[result.rank() - shorter.rank() + axis];
    const int64_t other = shorter[axis];
    if (other == 1 || other == extent) continue;
    if (extent == 1 || extent == Shape::free) {
      extent = other;
    } else if (other != Shape::free) {
      misuse("shapes {} and {} do not broadcast", a, b);
    }
  }
  return result;
}

Strides broadcast_strides(const Shape& shape, const Strides& strides, const Shape& target) {
  Strides result = Shape::filled(target.rank(), 0);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] != 1) result[target.rank() - shape.rank() + axis] = strides[axis];
  }
  return result;
}

std::string list_text(std::span<const int64_t> numbers) {
  std::string text;
  for (const int64_t number : numbers)
    text += fmt::format("{}{}", text.empty() ? "" : ", ", number);
  return "[" + text + "]";
}

}  // namespace forerun
