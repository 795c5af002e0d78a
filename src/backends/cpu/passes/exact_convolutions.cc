#include "backends/cpu/passes/exact_convolutions.h"

#include <algorithm>

#include "backends/cpu/integer/ops.h"
#include "core/numbers.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/movement.h"
#include "graph/ops/reduction.h"

namespace forerun::cpu {
namespace {

using F = Function;

bool magnifies_noise(const Function& function, size_t operand) {
  switch (function.kind) {
    case F::sign:
    case F::floor:
    case F::ceil:
    case F::sqrt:
    case F::rsqrt:
    case F::log:
    case F::floor_divide:
    case F::remainder:
    case F::modulo:
    case F::atan2: return true;
    case F::divide: return operand == 1;
    default: return function.compares();
  }
}

bool magnifies_noise(const Graph& graph, const Node& node, size_t operand) {
  if (const auto* cast = node.op.as<op::Cast>()) return !is_float(cast->to);
  const auto* map = node.op.as<op::Map>();
  if (map == nullptr) return false;
  if (map->function.kind != F::power) return magnifies_noise(map->function, operand);
  const Tensor& exponent = graph.values[node.inputs[1]].literal;
  return !exponent.allocated() || exponent.count() != 1 || to_number(exponent) < 1;
}

// Whether a zero in an operand can come out as a zero. A sum, as with an epsilon, ends that.
bool passes_zeros(const Op& op) {
  const auto* map = op.as<op::Map>();
  if (map == nullptr) {
    return only_selects(op) || op.is_one_of<op::Concat, op::Pad, op::Reduce, op::Pool, op::Cast>();
  }
  constexpr F::Kind kinds[] = {F::identity, F::negate,  F::abs,     F::clamp,  F::leaky_relu,
                               F::multiply, F::minimum, F::maximum, F::select, F::power};
  return std::count(std::begin(kinds), std::end(kinds), map->function.kind) > 0;
}

}  // namespace

std::vector<bool> find_exact_values(const Graph& graph) {
  std::vector<bool> exact(graph.values.size());
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (const auto* conv = node->op.as<op::Conv>(); conv && magnifies_noise(conv->activation, 0)) {
      exact[node->outputs[0]] = true;
    }
    const bool passes_on = passes_zeros(node->op) && exact[node->outputs[0]];
    for (size_t index = 0; index < node->inputs.size(); ++index) {
      if (node->inputs[index] != no_value && (passes_on || magnifies_noise(graph, *node, index))) {
        exact[node->inputs[index]] = true;
      }
    }
  }
  return exact;
}

std::vector<bool> find_counted_values(const Graph& graph) {
  std::vector<bool> counted(graph.values.size());
  const auto is_counted = [&](ValueId value) { return counted[value]; };
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const auto* map = node->op.as<op::Map>();
    const bool rounds = map && (map->function.kind == F::ceil || map->function.kind == F::round);
    if (node->op.is<op::ShapeOf>() ||
        (!rounds && std::none_of(node->outputs.begin(), node->outputs.end(), is_counted))) {
      continue;
    }
    for (const ValueId input : node->inputs) {
      if (input != no_value) counted[input] = true;
    }
  }
  return counted;
}

}  // namespace forerun::cpu
