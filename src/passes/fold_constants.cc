#include "passes/fold_constants.h"

#include <unordered_map>

#include "core/file_pages.h"
#include "graph/ops/movement.h"
#include "graph/rewrite.h"

namespace forerun::passes {
namespace {

// A fill of more elements than this is cheaper to repeat in each run than to keep.
constexpr int64_t largest_fill = 1 << 20;

class Folder {
 public:
  void fold(Values& values) {
    for (Value& value : values) {
      if (!value.is_constant()) continue;
      const auto [entry, is_new] = folded_.try_emplace(value.id());
      Value& slot = entry->second;  // References into the map survive its growth.
      if (is_new) slot = compute(value);
      value = slot;
    }
  }

 private:
  Value compute(Value value) {
    if (value.op<op::Broadcast>() != nullptr && value.shape().count() > largest_fill) {
      Values operands = {value.operand(0), value.operand(1)};
      fold(operands);
      return apply(op::Broadcast{}, operands);
    }
    const Tensor tensor = value.tensor();
    return value.builder().constant(tensor.owns_storage() ? tensor : FilePages::take(tensor));
  }

  std::unordered_map<ValueId, Value> folded_;
};

}  // namespace

Graph fold_constants(const Graph& graph, Evaluator evaluator) {
  Builder builder(evaluator);
  Values inputs;
  for (const ValueId input : graph.inputs) inputs.push_back(builder.input(graph.type(input)));
  Folder folder;
  Values outputs = inline_graph(builder, graph, inputs, [&](const Site& site) -> Values {
    if (graph.values[site.node.outputs[0]].is_constant) return {};
    Values operands = site.operands;
    folder.fold(operands);
    return site.copy(operands);
  });
  folder.fold(outputs);
  return std::move(builder).finish(inputs, outputs);
}

}  // namespace forerun::passes
