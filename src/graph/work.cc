#include "graph/work.h"

#include <algorithm>

#include "graph/ops/indexing.h"
#include "graph/ops/products.h"
#include "graph/ops/reduction.h"
#include "graph/ops/spatial.h"

namespace forerun {

double work_of(const Graph& graph, const Node& node) {
  const auto count = [&](ValueId value) {
    const Type& type = graph.type(value);
    return type.is_static() ? static_cast<double>(type.shape->count()) : 0.0;
  };
  const auto extent = [&](size_t operand, int64_t axis) {
    return static_cast<double>(std::max<int64_t>(graph.type(node.inputs[operand]).extent(axis), 1));
  };
  double elements = 0;
  for (const ValueId output : node.outputs) elements += count(output);

  double sums = 0;
  if (const auto* product = node.op.as<op::MatMul>()) {
    const std::optional<Shape>& left = graph.type(node.inputs[0]).shape;
    sums = 2 * elements * extent(0, product->transpose_a && left && left->rank() > 1 ? -2 : -1);
  } else if (node.op.is<op::Conv>()) {
    sums = 2 * elements * count(node.inputs[1]) / extent(1, -1);
  } else if (node.op.is<op::ConvTranspose>()) {
    sums = 2 * count(node.inputs[0]) / extent(0, -1) * count(node.inputs[1]);
  } else if (const auto* pool = node.op.as<op::Pool>()) {
    sums = elements;
    for (const int64_t taps : pool->taps) sums *= static_cast<double>(taps);
  } else if (node.op.is<op::Attention>()) {
    sums = 2 * (count(node.inputs[0]) + elements) * extent(1, 1);
  } else if (node.op.is<op::Recurrent>()) {
    sums = 2 * count(node.inputs[op::Recurrent::inputs]) * extent(op::Recurrent::weights, 1);
  } else if (node.op.is_one_of<op::Reduce, op::ArgReduce, op::TopK, op::Resize>()) {
    sums = count(node.inputs[0]);
  }
  return elements + sums;
}

}  // namespace forerun
