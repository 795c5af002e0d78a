#include "passes/layout/axis_order.h"

#include <algorithm>
#include <numeric>

#include "graph/arrange.h"

namespace forerun::passes {

Ints inverse_order(const Ints& order) {
  Ints inverse(order.size());
  for (int axis = 0; axis < std::ssize(order); ++axis) inverse[order[axis]] = axis;
  return inverse;
}

Ints compose_orders(const Ints& first, const Ints& second) {
  Ints order;
  for (const int64_t axis : second) order.push_back(first[axis]);
  return order;
}

Ints drop_axes(const Ints& order, unsigned dropped) {
  Ints kept;
  for (size_t axis = 0; axis < order.size(); ++axis) {
    if ((dropped >> axis & 1U) == 0) kept.push_back(order[axis]);
  }
  Ints result;
  for (const int64_t axis : kept) {
    result.push_back(std::count_if(kept.begin(), kept.end(), [&](int64_t a) { return a < axis; }));
  }
  return result;
}

bool moves_data(const Ints& order, const Shape& shape) {
  int64_t last = -1;
  for (const int64_t axis : order) {
    if (shape[static_cast<int>(axis)] == 1) continue;
    if (axis < last) return true;
    last = axis;
  }
  return false;
}

Value reorder(Value x, const Ints& order) {
  if (const auto* earlier = x.op<op::Transpose>()) {
    return reorder(x.operand(0), compose_orders(earlier->order, order));
  }
  return std::is_sorted(order.begin(), order.end()) ? x : transpose(x, order);
}

Value reorder_broadcast(Value operand, const Ints& order) {
  if (operand.shape().count() == 1) return operand;
  Ints leading(order.size() - operand.rank());
  std::iota(leading.begin(), leading.end(), 0);
  return reorder(leading.empty() ? operand : unsqueeze(operand, leading), order);
}

Value reshape_to(Value x, const Shape& shape) {
  const auto count = [&](int64_t extent) { return std::count(shape.begin(), shape.end(), extent); };
  if (count(0) > 0 || count(Shape::free) > 1) return {};
  return x.type().shape == shape ? x : reshape(x, Ints(shape.begin(), shape.end()));
}

}  // namespace forerun::passes
