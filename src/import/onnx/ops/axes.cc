#include "import/onnx/ops/axes.h"

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "import/common/ops/lookup.h"

namespace forerun::import::onnx {

Ints axes_between(int64_t first, int64_t end) {
  if (end - first > Shape::max_rank) {
    fail(Error::Kind::limit, "{} axes are more than the limit of {}", end - first, Shape::max_rank);
  }
  Ints axes;
  for (int64_t axis = first; axis < end; ++axis) axes.push_back(axis);
  return axes;
}

Value with_trailing_axes(Value x, int64_t count) { return unsqueeze(x, axes_between(-count, 0)); }

Value positions(Value x, int64_t axis) { return count_up(extent_of(x, axis)); }

Value repeat_each(Value x, int64_t axis, int64_t times) {
  if (times < 1) invalid("an axis cannot be repeated {} times", times);
  if (times == 1) return x;
  const auto factor = static_cast<double>(times);
  return gather(x, count_up(extent_of(x, axis) * factor) / factor, axis);
}

Value real_vector(Builder& builder, const std::vector<float>& values) {
  return builder.constant(Tensor::of<float>({std::ssize(values)}, values));
}

}  // namespace forerun::import::onnx
