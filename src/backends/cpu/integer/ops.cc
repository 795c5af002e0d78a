#include "backends/cpu/integer/ops.h"

#include "graph/graph.h"
#include "graph/ops/indexing.h"
#include "graph/ops/movement.h"
#include "graph/ops/reduction.h"

namespace forerun::cpu {
namespace {

// The shape that `op` gives for floats of these shapes.
std::optional<Shape> shape_from(const Op& op, const std::optional<Shape>& x,
                                const std::optional<Shape>& weights = {}) {
  const ValueInfo first{{DType::float32, x}}, second{{DType::float32, weights}};
  const ValueInfo* operands[] = {&first, &second};
  return op.infer(Operands({operands, weights ? 2U : 1U}))[0].shape;
}

}  // namespace

Types IntegerProduct::infer(const Operands& in) const {
  return {{dtype, shape_from(original, in[x].shape, weights)}};
}

Types IntegerPair::infer(const Operands& in) const {
  if (!in[0].shape || !in[1].shape) return {{dtype}};
  return {{dtype, broadcast_shapes(*in[0].shape, *in[1].shape)}};
}

Types IntegerAverage::infer(const Operands& in) const {
  return {{dtype, shape_from(original, in[0].shape)}};
}

Types FitLevels::infer(const Operands& in) const {
  const std::optional<Shape>& x = in[0].shape;
  const Shape count{x && x->rank() > 0 ? x->count(0, by_row ? x->rank() - 1 : 1) : Shape::free};
  return {{DType::uint8, x}, {DType::uint8, count}, {DType::float32, count}};
}

bool only_selects(const Op& op) {
  if (const auto* pool = op.as<op::Pool>()) return pool->kind == op::Pool::max;
  if (const auto* resize = op.as<op::Resize>()) return resize->method == op::Resize::nearest;
  if (const auto* reduce = op.as<op::Reduce>()) {
    return reduce->reduction == Reduction::max || reduce->reduction == Reduction::min;
  }
  return op.is_one_of<op::Reshape, op::Squeeze, op::Unsqueeze, op::Transpose, op::Slice, op::Gather,
                      op::Broadcast, op::Tile>();
}

}  // namespace forerun::cpu
