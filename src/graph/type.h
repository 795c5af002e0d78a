// What is known of a value before a run.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/sizes.h"
#include "forerun/dtype.h"
#include "forerun/tensor.h"

namespace forerun {

struct Type {
  DType dtype = DType::float32;
  std::optional<Shape> shape;  // Empty where the rank is open. Any extent may be `Shape::free`.

  static Type of(const Tensor& tensor) { return {tensor.dtype(), tensor.shape()}; }
  // The narrowest type that covers both. Their number types must agree.
  static Type covering(const Type& a, const Type& b);

  bool is_static() const { return shape && shape->is_static(); }
  // The extent of an axis, which may count from the back, or `Shape::free`.
  int64_t extent(int64_t axis) const {
    return shape ? (*shape)[normalize_axis(axis, shape->rank())] : Shape::free;
  }
  // The size of a static type.
  size_t byte_count() const { return static_cast<size_t>(shape->count()) * size_of(dtype); }

  bool operator==(const Type&) const = default;
};

using Types = std::vector<Type>;

// "float32 [?, 10]"
std::string to_string(const Type& type);

}  // namespace forerun
