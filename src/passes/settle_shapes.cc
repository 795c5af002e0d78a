#include "passes/settle_shapes.h"

#include <algorithm>
#include <optional>

#include "graph/known_elements.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/indexing.h"
#include "graph/ops/movement.h"
#include "graph/ops/products.h"
#include "graph/ops/reduction.h"
#include "passes/match.h"
#include "passes/repeats.h"

namespace forerun::passes {
namespace {

// One free extent of a value.
struct Extent {
  Value value;
  int64_t from_back;

  bool operator==(const Extent&) const = default;
};

// The same extent of an operand of the node that computes the value, if it just passes it on.
std::optional<Extent> source_of(Extent extent) {
  const Node* node = extent.value.producer();
  if (node == nullptr || node->inputs.empty() || !extent.value.operand(0)) return {};
  const Value first = extent.value.operand(0);
  if (node->op.is_one_of<op::Cast, op::LayerNorm, op::Softmax>())
    return Extent{first, extent.from_back};
  if (const auto* product = node->op.as<op::MatMul>()) {
    const Value weights = extent.value.operand(1);
    const bool passes =
        !product->transpose_a && extent.from_back > 1 && weights.has_rank() && weights.rank() == 2;
    return passes ? std::optional(Extent{first, extent.from_back}) : std::nullopt;
  }
  if (!node->op.is_one_of<op::Map, op::Quantize, op::Dequantize>()) return {};
  std::optional<Extent> found;
  for (size_t index = 0; index < node->inputs.size(); ++index) {
    const Value operand = extent.value.operand(index);
    if (!operand) continue;
    if (!operand.has_rank()) return {};
    if (operand.rank() < extent.from_back || operand.extent(-extent.from_back) == 1) continue;
    if (found && found->value != operand) return {};
    found = {operand, extent.from_back};
  }
  return found;
}

class Settler {
 public:
  Values visit(const Site& site) {
    if (const auto* reshape = site.op<op::Reshape>()) {
      if (const std::optional<Ints> target = copying_target(*reshape, site[0], site[1]))
        return {apply(op::Reshape{.zero_copies = true}, {site[0], site.builder.integers(*target)})};
    }
    const bool is_pure = site.node.op.folding() != Folding::never && !site.node.op.hosted();
    if (!is_pure || !is_bookkeeping(site)) return {};
    constexpr size_t most_bytes = 2 * Shape::max_rank * sizeof(int64_t);
    const Values results = repeats_.node(site, repeats_.literals(site.operands, most_bytes));
    if (results[0].producer() != nullptr) follow(results[0]);
    return results;
  }

 private:
  // Extents are numbered from here, so that they can stand among known elements.
  static constexpr int64_t first_name = INT64_MIN / 2;

  static bool is_bookkeeping(const Site& site) {
    const auto is_small = [](Value x) {
      return !x ||
             ((is_integer(x.dtype()) && size_of(x.dtype()) >= 4) && x.has_rank() &&
              x.rank() <= 1) ||
             (x.type().is_static() && x.rank() == 0);
    };
    return site.op<op::ShapeOf>() != nullptr ||
           (std::ranges::all_of(site.operands, is_small) &&
            !std::ranges::all_of(site.operands, &Value::is_constant));
  }

  int64_t name_of(Value value, int axis) {
    if (value.extent(axis) != Shape::free) return value.extent(axis);
    Extent extent{value, value.rank() - axis};
    constexpr int longest_walk = 16;
    for (int step = 0; step < longest_walk; ++step) extent = source_of(extent).value_or(extent);
    return first_name + extent.value.id() * int64_t{Shape::max_rank + 1} + extent.from_back;
  }

  // Notes which extents the elements of a short vector are.
  void follow(Value value) {
    const Node& node = *value.producer();
    ValueInfo named{value.type()};
    if (const Value x = value.operand(0); node.op.is<op::ShapeOf>()) {
      for (int axis = 0; x.has_rank() && axis < x.rank(); ++axis)
        named.elements.push_back(name_of(x, axis));
    } else {
      std::vector<const ValueInfo*> operands;
      for (size_t index = 0; index < node.inputs.size(); ++index)
        operands.push_back(value.operand(index) ? &with_names(value.operand(index)) : nullptr);
      if (node.op.is_one_of<op::Concat, op::Gather, op::Cast>() || only_reshapes(node.op))
        named.elements = known_elements(node.op, Operands(operands), value.type());
    }
    if (!named.elements.empty()) named_[value.id()] = std::move(named);
  }

  const ValueInfo& with_names(Value value) const {
    const auto found = named_.find(value.id());
    return found != named_.end() ? found->second : value.info();
  }

  std::optional<Ints> copying_target(const op::Reshape& reshape, Value x, Value shape) {
    if (!named_.contains(shape.id()) || !x.has_rank()) return {};
    Ints target = with_names(shape).elements;
    for (int axis = 0; axis < std::ssize(target); ++axis) {
      if (target[axis] > 0 || target[axis] == -1 || (target[axis] == 0 && reshape.zero_copies))
        continue;
      if (target[axis] == 0 || axis >= x.rank() || target[axis] != name_of(x, axis)) return {};
      target[axis] = 0;
    }
    return target;
  }

  Repeats repeats_;
  std::unordered_map<ValueId, ValueInfo> named_;
};

}  // namespace

Graph settle_shapes(Graph graph, Evaluator evaluator) {
  if (!contains<op::ShapeOf>(graph)) return graph;
  Settler settler;
  return rewrite(graph, evaluator, [&](const Site& site) { return settler.visit(site); });
}

}  // namespace forerun::passes
