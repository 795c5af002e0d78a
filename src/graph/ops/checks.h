// The checks that shape rules share. `what` names the operand in the message.
#pragma once

#include <string_view>

#include "core/fail.h"
#include "graph/op.h"

namespace forerun::op {

inline void expect_dtype(const Type& type, DType dtype, std::string_view what) {
  if (type.dtype != dtype) invalid("{} is {}, expected {}", what, type.dtype, dtype);
}

inline void expect_float(const Type& type, std::string_view what) {
  if (!is_float(type.dtype)) invalid("{} is {}, expected a float type", what, type.dtype);
}

inline void expect_indices(const Type& type) {
  if (type.dtype != DType::int32 && type.dtype != DType::int64) {
    invalid("the indices are {}, expected int32 or int64", type.dtype);
  }
}

// Gives all that the type and the expected shape, in which extents may be free, say between them.
inline Shape expect_shape(const Type& type, Shape shape, std::string_view what) {
  if (!type.shape) return shape;
  if (!type.shape->admits(shape)) invalid("{} has shape {}, expected {}", what, *type.shape, shape);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == Shape::free) shape[axis] = (*type.shape)[axis];
  }
  return shape;
}

inline Shape expect_rank(const Type& type, int64_t rank, std::string_view what) {
  return expect_shape(type, Shape::filled(rank, Shape::free), what);
}

inline void expect_one_element(const Type& type, std::string_view what) {
  if (type.is_static() && type.shape->count() != 1) {
    invalid("{} has shape {}, expected one element", what, *type.shape);
  }
}

// Checks an operand that may be left out.
inline void expect_optional(const Operands& in, size_t index, DType dtype, const Shape& shape,
                            std::string_view what) {
  if (!in.has(index)) return;
  expect_dtype(in[index], dtype, what);
  expect_shape(in[index], shape, what);
}

// The `count` elements of an integer parameter, each of which may be `unknown_element`.
inline Ints expect_elements(const Operands& in, size_t index, int64_t count,
                            std::string_view what) {
  Ints elements = in.elements(index).value_or(Ints(count, unknown_element));
  if (std::ssize(elements) != count) {
    invalid("{} has {} elements, expected {}", what, elements.size(), count);
  }
  return elements;
}

// A known element as an extent, which must not be negative.
inline int64_t as_extent(int64_t element, std::string_view what) {
  if (element == unknown_element) return Shape::free;
  if (element < 0) invalid("{} is {}, which is negative", what, element);
  return element;
}

// Arithmetic on extents that may be free.
inline int64_t add_extents(int64_t a, int64_t b) {
  return a == Shape::free || b == Shape::free ? Shape::free : checked_add(a, b);
}
inline int64_t multiply_extents(int64_t a, int64_t b) {
  return a == Shape::free || b == Shape::free ? Shape::free : checked_multiply(a, b);
}
inline bool extents_differ(int64_t a, int64_t b) {
  return a != b && a != Shape::free && b != Shape::free;
}

}  // namespace forerun::op
