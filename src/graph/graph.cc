#include "graph/graph.h"

#include "core/budget.h"
#include "core/fail.h"
#include "core/numbers.h"
#include "graph/extract.h"
#include "graph/work.h"

namespace forerun {

Type Type::covering(const Type& a, const Type& b) {
  if (a.dtype != b.dtype) invalid("one tensor is {} in one place and {} in another", a, b);
  if (!a.shape || !b.shape || a.shape->rank() != b.shape->rank()) return {a.dtype};
  Shape shape = *a.shape;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] != (*b.shape)[axis]) shape[axis] = Shape::free;
  }
  return {a.dtype, shape};
}

std::string to_string(const Type& type) {
  return fmt::format("{} {}", type.dtype, type.shape ? to_string(*type.shape) : "of any rank");
}

const ValueInfo& Operands::at(size_t index) const {
  if (!has(index)) invalid("operand {} is missing", index);
  return *values_[index];
}

const Type& Operands::operator[](size_t index) const { return at(index).type; }

const Tensor* Operands::constant(size_t index) const {
  return at(index).literal.allocated() ? &at(index).literal : nullptr;
}

std::optional<Ints> Operands::elements(size_t index) const {
  constexpr int64_t longest = 1024;
  const ValueInfo& value = at(index);
  if (!is_integer(value.type.dtype))
    invalid("operand {} is {}, expected integers", index, value.type);
  if (!value.elements.empty()) return value.elements;
  if (!value.type.is_static()) return std::nullopt;
  const int64_t count = value.type.shape->count();
  if (count > longest) invalid("operand {} is {}, expected a short vector", index, value.type);
  return value.literal.allocated() ? to_integers(value.literal) : Ints(count, unknown_element);
}

std::string to_string(const Layer& layer) {
  return fmt::format(R"(layer "{}" ({}))", layer.name, layer.kind);
}

std::vector<int> Graph::use_counts() const {
  std::vector<int> counts(values.size());
  for (const Node& node : nodes) {
    for (const ValueId input : node.inputs) {
      if (input != no_value) ++counts[input];
    }
  }
  for (const ValueId output : outputs) ++counts[output];
  return counts;
}

Graph Graph::subgraph(std::span<const int32_t> node_indices, std::span<const ValueId> new_inputs,
                      std::span<const ValueId> new_outputs) const {
  return extract(values, nodes, node_indices, new_inputs, new_outputs,
                 std::vector<ValueId>(values.size()));
}

std::vector<Tensor> Evaluator::operator()(const Graph& graph) const {
  if (budget_ != nullptr) {
    for (const Node& node : graph.nodes) budget_->spend_on_constants(work_of(graph, node));
  }
  return compute_(graph);
}

std::string to_string(const Graph& graph) {
  const auto list = [&](const std::vector<ValueId>& ids, bool typed) {
    std::string text;
    for (const ValueId id : ids) {
      if (!text.empty()) text += ", ";
      if (id == no_value) {
        text += "-";
      } else if (graph.values[id].literal.allocated()) {
        text += to_string(graph.type(id));
      } else {
        text += typed ? fmt::format("%{}: {}", id, graph.type(id)) : fmt::format("%{}", id);
      }
    }
    return text;
  };
  std::string text = fmt::format("graph({})\n", list(graph.inputs, true));
  for (const Node& node : graph.nodes) {
    text += fmt::format("  {} = {}({}){}\n", list(node.outputs, true), node.op,
                        list(node.inputs, false), node.layer ? "  # " + node.layer->name : "");
    for (const auto& body : node.bodies) text += to_string(*body);
  }
  return text + fmt::format("return {}\n", list(graph.outputs, false));
}

}  // namespace forerun
