#include "graph/known_elements.h"

#include <algorithm>

#include "graph/ops/elementwise.h"
#include "graph/ops/indexing.h"
#include "graph/ops/movement.h"

namespace forerun {
namespace {

bool is_short_vector(const Type& type) {
  return (type.dtype == DType::int32 || type.dtype == DType::int64) && type.is_static() &&
         type.shape->rank() <= 1 && type.shape->count() <= int64_t{2} * Shape::max_rank;
}

int64_t combine(Function::Kind kind, int64_t a, int64_t b) {
  const auto small = [](int64_t x) { return x > INT32_MIN && x < INT32_MAX; };
  if (!small(a) || !small(b)) return unknown_element;
  if (kind == Function::add) return a + b;
  if (kind == Function::subtract) return a - b;
  if (kind == Function::multiply) return a * b;
  const bool divides = kind == Function::divide || kind == Function::floor_divide;
  return divides && a >= 0 && b > 0 ? a / b : unknown_element;
}

Ints follow(const Op& op, const Operands& in, int64_t count) {
  Ints x = *in.elements(0);
  if (op.is_one_of<op::Cast, op::Reshape, op::Squeeze, op::Unsqueeze>()) return x;
  Ints result;
  if (op.is<op::Concat>()) {
    for (size_t part = 0; part < in.size(); ++part) {
      const Ints elements = *in.elements(part);
      result.insert(result.end(), elements.begin(), elements.end());
    }
  } else if (op.is<op::Gather>() && in.constant(1) != nullptr) {
    const Ints indices = *in.elements(1);
    for (const int64_t index : indices) {
      const int64_t lowest = op.as<op::Gather>()->allow_negative ? -std::ssize(x) : 0;
      if (index < lowest || index >= std::ssize(x)) return {};
      result.push_back(x[index < 0 ? index + std::ssize(x) : index]);
    }
  } else if (const auto* slice = op.as<op::Slice>(); slice != nullptr && slice->axes.size() == 1) {
    const op::Slice::Range range = slice->ranges(*in[0].shape, *in.elements(1), *in.elements(2))[0];
    for (int64_t i = 0; i < range.count; ++i) result.push_back(x[range.first + i * range.step]);
  } else if (const auto* map = op.as<op::Map>(); map != nullptr && in.size() == 2) {
    const Ints y = *in.elements(1);
    for (int64_t i = 0; i < count; ++i) {
      result.push_back(combine(map->function.kind, x[i % x.size()], y[i % y.size()]));
    }
  }
  return result;
}

}  // namespace

Ints known_elements(const Op& op, const Operands& in, const Type& result) {
  if (!is_short_vector(result) || in.size() == 0) return {};
  Ints elements;
  if (op.is<op::ShapeOf>()) {
    for (const int64_t extent : *in[0].shape) {
      elements.push_back(extent == Shape::free ? unknown_element : extent);
    }
    return elements;
  }
  for (size_t index = 0; index < in.size(); ++index) {
    if (!in.has(index) || !is_short_vector(in[index])) return {};
  }
  elements = follow(op, in, result.shape->count());
  for (int64_t& element : elements) {
    if (result.dtype == DType::int32 && element != static_cast<int32_t>(element)) {
      element = unknown_element;
    }
  }
  return elements;
}

}  // namespace forerun
