#include "backends/cpu/passes/keep_planes.h"

#include <algorithm>

#include "graph/arrange.h"
#include "graph/ops/spatial.h"
#include "graph/rewrite.h"
#include "kernels/conv/pool.h"

namespace forerun::cpu {
namespace {

// Whether planes are quicker than the transposes, for an op from channels-last `x` to `result`.
bool suits_planes(const Op& op, const Type& x, const Shape& result) {
  if (result.rank() != 4 || result.count() == 0 || x.shape->count() == 0) return false;
  if (result[2] < 12 && result[3] >= 8) return false;  // Each row has a cost of its own.
  if (const auto* pool = op.as<op::Pool>()) {
    return kernels::Pooling{.dtype = x.dtype, .window = pool->geometry(*x.shape)}.is_planar();
  }
  return op.as<op::Resize>()->method == op::Resize::nearest;
}

// The node that computes operand 0, if there is one.
const Node* source_of(const Graph& graph, const Node& node) {
  const int32_t producer = graph.values[node.inputs[0]].producer;
  return producer >= 0 ? &graph.nodes[producer] : nullptr;
}

bool is_transpose(const Node* node, const Ints& order) {
  const auto* transpose = node != nullptr ? node->op.as<op::Transpose>() : nullptr;
  return transpose != nullptr && transpose->order == order;
}

bool ends_pattern(const Graph& graph, const Node& last) {
  if (!last.op.is<op::Transpose>() || !is_transpose(&last, {0, 3, 1, 2})) return false;
  const Node* middle = source_of(graph, last);
  return middle != nullptr && middle->op.is_one_of<op::Pool, op::Resize>() &&
         is_transpose(source_of(graph, *middle), {0, 2, 3, 1}) &&
         suits_planes(middle->op, graph.type(middle->inputs[0]), *graph.type(last.inputs[0]).shape);
}

bool ends_enlargement(const Graph& graph, const Node& last) {
  if (!is_transpose(&last, {0, 3, 1, 2})) return false;
  const Node* middle = source_of(graph, last);
  const auto* resize = middle != nullptr ? middle->op.as<op::Resize>() : nullptr;
  if (resize == nullptr || resize->method == op::Resize::nearest) return false;
  const Type& x = graph.type(middle->inputs[0]);
  const Type& y = graph.type(last.inputs[0]);
  return x.dtype == DType::float32 && y.shape->count() > 0 && y.extent(1) >= 2 * x.extent(1) &&
         y.extent(2) >= 16;
}

}  // namespace

Types ResizeToPlanes::infer(const Operands& in) const {
  const Type y = resize.infer(in)[0];
  return {{y.dtype, Shape{y.extent(0), y.extent(3), y.extent(1), y.extent(2)}}};
}

std::optional<Graph> keep_planes(const Graph& graph, Evaluator evaluator) {
  const auto matches = [&](const Node& node) {
    return ends_pattern(graph, node) || ends_enlargement(graph, node);
  };
  if (std::none_of(graph.nodes.begin(), graph.nodes.end(), matches)) return std::nullopt;
  return rewrite(graph, evaluator, [&](const Site& site) -> Values {
    if (!matches(site.node) || site[0].is_constant() || !site.used_once(site[0])) return {};
    const Value middle = site[0], pixels = middle.operand(0);
    if (const auto* resize = middle.op<op::Resize>();
        resize && resize->method != op::Resize::nearest) {
      site.builder.set_layer(middle.producer()->layer);
      return {apply(ResizeToPlanes{*resize}, {pixels, middle.operand(1), middle.operand(2)})};
    }
    if (pixels.op<op::Transpose>() == nullptr) return {};
    const Shape& x = pixels.shape();
    Values operands{reshape(pixels.operand(0), Ints{x[0] * x[3], x[1], x[2], 1})};
    for (size_t index = 1; index < middle.producer()->inputs.size(); ++index) {
      operands.push_back(middle.operand(index));
    }
    const Shape& y = middle.shape();
    return {reshape(apply(middle.producer()->op, operands), Ints{y[0], y[3], y[1], y[2]})};
  });
}

}  // namespace forerun::cpu
