#include "passes/costly_constants.h"

#include <algorithm>
#include <unordered_set>

#include "core/budget.h"
#include "graph/rewrite.h"
#include "graph/work.h"
#include "passes/pipeline.h"

namespace forerun::passes {
namespace {

// (x) x, as a value that is not constant.
struct AtRunTime {
  static constexpr std::string_view name = "AtRunTime";
  static Types infer(const Operands& in) { return {in[0]}; }
  static std::vector<Tensor> run(std::span<const Tensor> in) { return {in[0]}; }
};

// Takes the cost of the other constants off `allowance`.
std::unordered_set<const Node*> costly_nodes(const Graph& graph, double& allowance) {
  std::unordered_set<const Node*> costly;
  std::vector<bool> is_postponed(graph.values.size());
  for (const Node& node : graph.nodes) {
    if (node.inputs.empty() || node.outputs.empty() || !graph.values[node.outputs[0]].is_constant)
      continue;
    const bool follows = std::ranges::any_of(
        node.inputs, [&](ValueId input) { return input != no_value && is_postponed[input]; });
    if (!follows) {
      if (const double work = work_of(graph, node); work <= allowance) {
        allowance -= work;
        continue;
      }
      costly.insert(&node);
    }
    for (const ValueId output : node.outputs) is_postponed[output] = true;
  }
  return costly;
}

}  // namespace

Graph postpone_costly_constants(Graph graph, Evaluator evaluator) {
  double allowance = evaluator.budget()->constant_units_left() / 2;
  return with_bodies(std::move(graph), [&](Graph part) {
    const std::unordered_set<const Node*> costly = costly_nodes(part, allowance);
    if (costly.empty()) return part;
    return rewrite(part, evaluator, [&](const Site& site) -> Values {
      if (!costly.contains(&site.node)) return {};
      Values operands = site.operands;
      for (size_t index = 0; index < operands.size(); ++index) {
        const bool is_data = index == 0 || !site.node.op.is_parameter(index);
        if (operands[index] && is_data) operands[index] = apply(AtRunTime{}, {operands[index]});
      }
      return site.copy(operands);
    });
  });
}

}  // namespace forerun::passes
