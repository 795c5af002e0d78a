#include "passes/recover/softmax.h"

#include "graph/near_misses.h"
#include "graph/ops/reduction.h"
#include "passes/match.h"

namespace forerun::passes {
namespace {

// The axis along which `value` reduces x, if it is just one and is kept.
std::optional<int64_t> reduced_axis(Value value, Reduction reduction, Value x) {
  const auto* reduce = value.op<op::Reduce>();
  const bool matches = reduce != nullptr && reduce->reduction == reduction && reduce->keep_axes &&
                       reduce->axes.size() == 1 && value.operand(0) == x;
  return matches ? std::optional(reduce->axes[0]) : std::nullopt;
}

Values softmax_at(const Site& site) {
  const auto* map = site.op<op::Map>();
  if (map == nullptr) return {};
  const bool logarithm = map->function.kind == Function::subtract && is_map(site[1], Function::log);
  if (!logarithm && map->function.kind != Function::divide) return {};
  const Value sum = logarithm ? site[1].operand(0) : site[1];
  const Value grown = sum.op<op::Reduce>() != nullptr ? sum.operand(0) : Value();
  if (!is_map(grown, Function::exp)) return {};
  const Value shifted = grown.operand(0);
  if (site[0] != (logarithm ? shifted : grown)) return {};
  const Value x = is_map(shifted, Function::subtract) ? shifted.operand(0) : Value();
  const std::optional<int64_t> axis = reduced_axis(sum, Reduction::sum, grown);
  if (!x || !axis || axis != reduced_axis(shifted.operand(1), Reduction::max, x)) {
    missed(site.builder, "softmax", "no maximum is subtracted along the one axis of the sum");
    return {};
  }
  return {apply(op::Softmax{*axis, logarithm}, {x})};
}

}  // namespace

Graph recover_softmax(Graph graph, Evaluator evaluator) {
  if (!contains(graph, Function::exp)) return graph;
  return rewrite(graph, evaluator, [](const Site& site) { return softmax_at(site); });
}

}  // namespace forerun::passes
