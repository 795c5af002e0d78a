// Each node casts its operands up and its results down. The next node then reads the result from
// before the cast, so the casts that stay are those at the edges.
#include "passes/widen_halves.h"

#include <algorithm>
#include <unordered_map>

#include "graph/arithmetic.h"
#include "graph/ops/bitcast.h"
#include "graph/ops/control.h"
#include "graph/ops/indexing.h"
#include "graph/rewrite.h"

namespace forerun::passes {
namespace {

// The same lowering, with float32 for each 16-bit result.
op::Deferred widened(op::Deferred deferred) {
  for (Type& type : deferred.results) {
    if (is_short_float(type.dtype)) type.dtype = DType::float32;
  }
  deferred.expand = [expand = deferred.expand, types = deferred.results](const Values& operands) {
    Values results = expand(operands);
    for (size_t i = 0; i < types.size(); ++i) results[i] = cast(results[i], types[i].dtype);
    return results;
  };
  return deferred;
}

class Widener {
 public:
  explicit Widener(const Graph& graph) : graph_(graph) {}

  Values visit(const Site& site) {
    // A table is smaller as it is, and only the rows that are read need widening.
    const bool looks_up = site.op<op::Gather>() != nullptr && site[0].is_constant();
    if (site.node.op.hosted() || site.op<op::Bitcast>() != nullptr || looks_up) return {};
    Values operands = site.operands;
    for (Value& operand : operands) operand = wide(operand);
    if (site.op<op::Cast>() != nullptr) return site.copy(operands);
    const auto* deferred = site.op<op::Deferred>();
    Values results =
        deferred != nullptr ? site.builder.add(widened(*deferred), operands) : site.copy(operands);
    for (size_t index = 0; index < site.node.outputs.size(); ++index) {
      const Value result = results[index];
      const DType dtype = graph_.type(site.node.outputs[index]).dtype;
      if (!is_short_float(dtype)) continue;
      results[index] = cast(result, dtype);
      wide_[results[index].id()] = result;
    }
    return results;
  }

 private:
  Value wide(Value value) {
    if (!value || !is_short_float(value.dtype())) return value;
    Value& found = wide_[value.id()];
    if (!found) found = cast(value, DType::float32);
    return found;
  }

  const Graph& graph_;
  std::unordered_map<ValueId, Value> wide_;  // By 16-bit value of the new graph.
};

}  // namespace

Graph widen_halves(Graph graph, Evaluator evaluator) {
  const auto computes_half = [&](const Node& node) {
    return std::any_of(node.inputs.begin(), node.inputs.end(), [&](ValueId input) {
      return input != no_value && is_short_float(graph.type(input).dtype) &&
             !node.op.is<op::Cast>();
    });
  };
  if (std::none_of(graph.nodes.begin(), graph.nodes.end(), computes_half)) return graph;
  Widener widener(graph);
  return rewrite(graph, evaluator, [&](const Site& site) { return widener.visit(site); });
}

}  // namespace forerun::passes
