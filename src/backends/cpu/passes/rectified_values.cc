#include "backends/cpu/passes/rectified_values.h"

#include <algorithm>

#include "backends/cpu/integer/ops.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/movement.h"
#include "graph/ops/products.h"
#include "graph/ops/spatial.h"

namespace forerun::cpu {
namespace {

Function last_function(const Op& op) {
  if (const auto* map = op.as<op::Map>()) return map->function;
  if (const auto* conv = op.as<op::Conv>()) return conv->activation;
  if (const auto* conv = op.as<op::ConvTranspose>()) return conv->activation;
  if (const auto* product = op.as<op::MatMul>()) return product->activation;
  return {};
}

}  // namespace

std::vector<bool> find_rectified_values(const Graph& graph) {
  std::vector<bool> rectified(graph.values.size());
  const auto is_rectified = [&](ValueId value) { return value != no_value && rectified[value]; };
  for (const Node& node : graph.nodes) {
    const Function function = last_function(node.op);
    const bool keeps_zeros = only_selects(node.op) || function.kind == Function::multiply ||
                             node.op.is_one_of<op::Concat, op::Pad, op::Pool>();
    if ((function.kind == Function::clamp && function.alpha == 0) ||
        (keeps_zeros && std::ranges::any_of(node.inputs, is_rectified))) {
      for (const ValueId output : node.outputs) rectified[output] = true;
    }
  }
  return rectified;
}

}  // namespace forerun::cpu
