#include "passes/fold_constants.h"

#include <unordered_map>

#include "graph/ops/bitcast.h"
#include "graph/ops/movement.h"
#include "graph/rewrite.h"
#include "platform/file_pages.h"

namespace forerun::passes {
namespace {

// A fill of more elements than this is cheaper to repeat in each run than to keep.
constexpr int64_t largest_fill = 1 << 20;

class Folder {
 public:
  explicit Folder(size_t most_bytes) : most_bytes_(most_bytes) {}

  bool has_left_some() const { return has_left_some_; }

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
    if (value.type().is_static() && value.type().byte_count() > most_bytes_) {
      has_left_some_ = true;
      return value;
    }
    const bool is_bitcast = value.op<op::Bitcast>() != nullptr;
    const Tensor tensor = (is_bitcast ? value.operand(0) : value).tensor();
    if (tensor.owns_storage() && !is_bitcast) return value.builder().constant(tensor);
    Tensor owned(value.dtype(), value.shape());
    FilePages::copy(tensor, owned.data());
    return value.builder().constant(owned);
  }

  size_t most_bytes_;
  bool has_left_some_ = false;
  std::unordered_map<ValueId, Value> folded_;
};

Graph fold_with(Folder& folder, const Graph& graph, Evaluator evaluator) {
  Builder builder(evaluator);
  Values inputs;
  for (const ValueId input : graph.inputs) inputs.push_back(builder.input(graph.type(input)));
  Values outputs = inline_graph(builder, graph, inputs, [&](const Site& site) -> Values {
    if (graph.values[site.node.outputs[0]].is_constant) return {};
    Values operands = site.operands;
    folder.fold(operands);
    return site.copy(operands);
  });
  folder.fold(outputs);
  return std::move(builder).finish(inputs, outputs);
}

}  // namespace

// Reading a small constant maps the pages of the file around it. The large ones come last, so that
// those pages are gone by the time that most memory is in use.
Graph fold_constants(const Graph& graph, Evaluator evaluator) {
  Folder small(size_t{8} << 20), all(SIZE_MAX);
  Graph folded = fold_with(small, graph, evaluator);
  if (small.has_left_some()) folded = fold_with(all, folded, evaluator);
  return folded;
}

}  // namespace forerun::passes
