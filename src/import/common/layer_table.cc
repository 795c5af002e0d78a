#include "import/common/layer_table.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "core/function_ref.h"
#include "graph/ops/control.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/indexing.h"
#include "graph/ops/movement.h"
#include "graph/ops/products.h"
#include "graph/ops/spatial.h"

namespace forerun::import {
namespace {

using InfoOf = FunctionRef<const ValueInfo&(ValueId)>;

template <class T>
void add_once(std::vector<T>& items, const T& item) {
  if (std::find(items.begin(), items.end(), item) == items.end()) items.push_back(item);
}

double multiply_adds(const Node& node, InfoOf info) {
  if (!node.op.is_one_of<op::Conv, op::ConvTranspose, op::MatMul, op::Recurrent, op::Attention>()) {
    return 0;
  }
  const Type& first = info(node.inputs[0]).type;
  const Type& second = info(node.inputs[1]).type;
  const Type& result = info(node.outputs[0]).type;
  if (!first.is_static() || !second.is_static() || !result.is_static()) return 0;
  const auto count = [](const Type& type) { return static_cast<double>(type.shape->count()); };
  const auto extent = [](const Type& type, int axis) {
    return std::max(1.0, static_cast<double>(type.extent(axis)));
  };
  if (const auto* product = node.op.as<op::MatMul>()) {
    return count(result) * static_cast<double>(product->sizes(*first.shape, *second.shape).depth);
  }
  if (node.op.is<op::Conv>()) return count(result) * count(second) / extent(second, -1);
  if (node.op.is<op::ConvTranspose>()) return count(first) * count(second) / extent(first, -1);
  if (node.op.is<op::Recurrent>()) return count(first) * extent(second, 1);
  return (count(first) + count(result)) * extent(second, 1);
}

// Shapes, axes, scales and lone numbers are constants too, but no weights.
bool is_weight(const Node& node, size_t operand, const ValueInfo& value) {
  const DType dtype = value.type.dtype;
  return value.is_constant && value.type.is_static() && value.type.shape->rank() > 0 &&
         (is_float(dtype) || dtype == DType::int8 || dtype == DType::uint8) &&
         !node.op.is_parameter(operand) && !node.op.is_one_of<op::Quantize, op::Dequantize>();
}

// Adds the arithmetic of `node`, and those of its weights that are not `counted` yet.
void add_costs(LayerInfo& layer, const Node& node, InfoOf info, std::set<ValueId>& counted) {
  layer.flops += 2 * multiply_adds(node, info);
  for (size_t operand = 0; operand < node.inputs.size(); ++operand) {
    const ValueId id = node.inputs[operand];
    if (id != no_value && is_weight(node, operand, info(id)) && counted.insert(id).second) {
      layer.parameters += info(id).type.shape->count();
    }
  }
  for (const auto& body : node.bodies) {
    const auto inner = [&](ValueId id) -> const ValueInfo& { return body->values[id]; };
    std::set<ValueId> counted_in_body;
    for (const Node& within : body->nodes) {
      if (!within.outputs.empty() && !inner(within.outputs[0]).is_constant) {
        add_costs(layer, within, inner, counted_in_body);
      }
    }
  }
}

// Sorts the nodes of a builder into the layers that they came from.
class Rows {
 public:
  Rows(Inspection& inspection, const std::vector<LayerTable::Tensor>& inputs)
      : inspection_(inspection) {
    for (size_t index = 0; index < inputs.size(); ++index) input_[inputs[index].value.id()] = index;
  }

  void add(Value value) {
    const Node* node = value.producer();
    if (node == nullptr || value.is_constant()) return;
    const size_t row = row_for(*node);
    row_[value.id()] = row;
    if (std::exchange(last_node_, node) == node) return;

    LayerInfo& layer = inspection_.layers[row];
    for (size_t index = 0; index < node->inputs.size(); ++index) link(row, value.operand(index));
    const auto info = [&](ValueId id) -> const ValueInfo& {
      return Value(value.builder(), id).info();
    };
    add_costs(layer, *node, info, counted_);
    if (const auto* refused = node->op.as<op::Refused>()) {
      if (refused->unknown_kind) layer.problem = "Forerun has no such operator";
      if (refused->cause) layer.problem = refused->cause->what();
      if (const std::string place = node->layer ? to_string(*node->layer) + ": " : "";
          layer.problem.starts_with(place)) {
        layer.problem.erase(0, place.size());
      }
    }
    if (const auto* gather = node->op.as<op::Gather>()) note_table(*gather, value);
  }

  void add_idle(const Layer& layer, Value result) {
    inspection_.layers.push_back({.name = layer.name, .kind = layer.kind, .does_nothing = true});
    inspection_.layers.back().outputs.push_back({"", result.dtype(), result.type().shape});
    link(inspection_.layers.size() - 1, result);
  }

  // Gives the position of the layer that makes `value`, which is then one of its outputs, or -1.
  int64_t expose(Value value) {
    const auto found = row_.find(value.id());
    if (found == row_.end()) return -1;
    exposed_.insert(value.id());
    return static_cast<int64_t>(found->second);
  }

  void list_outputs(Builder& builder, const std::vector<LayerTable::Tensor>& named) {
    std::unordered_map<ValueId, const TensorInfo*> infos;
    for (const LayerTable::Tensor& tensor : named) {
      const auto row = row_.find(tensor.value.id());
      if (row == row_.end()) continue;
      // Of several names, the one that is most like the layer's own.
      const auto likeness = [&](const std::string& name) {
        return std::tuple(!name.starts_with(inspection_.layers[row->second].name), name.size(),
                          name);
      };
      const TensorInfo*& best = infos[tensor.value.id()];
      if (best == nullptr || likeness(tensor.info.name) < likeness(best->name)) best = &tensor.info;
    }
    for (const bool has_name : {true, false}) {
      for (const ValueId id : exposed_) {
        const Value value(builder, id);
        std::vector<TensorInfo>& outputs = inspection_.layers[row_[id]].outputs;
        if (value.op<op::Refused>() != nullptr || infos.contains(id) != has_name) continue;
        if (has_name) outputs.push_back(*infos[id]);
        if (outputs.empty()) outputs.push_back({"", value.dtype(), value.type().shape});
      }
    }
  }

 private:
  size_t row_for(const Node& node) {
    std::vector<LayerInfo>& layers = inspection_.layers;
    const void* key = node.layer ? static_cast<const void*>(node.layer.get()) : &node;
    const auto [entry, is_new] = row_of_layer_.try_emplace(key, layers.size());
    if (is_new) {
      const Layer layer = node.layer ? *node.layer : Layer{"", std::string(node.op.name())};
      layers.push_back({layer.name, layer.kind});
    }
    return entry->second;
  }

  void link(size_t row, Value operand) {
    LayerInfo& layer = inspection_.layers[row];
    if (const auto input = input_.find(operand.id()); input != input_.end()) {
      add_once(layer.from_inputs, input->second);
    } else if (const auto from = row_.find(operand.id());
               from != row_.end() && from->second != row) {
      add_once(layer.from_layers, static_cast<size_t>(expose(operand)));
    }
  }

  void note_table(const op::Gather& gather, Value result) {
    Value indices = result.operand(1);
    while (const Node* node = indices.producer()) {
      if (!node->op.is_one_of<op::Cast, op::Reshape, op::Squeeze, op::Unsqueeze, op::Slice,
                              op::Transpose>()) {
        return;
      }
      indices = indices.operand(0);
    }
    const auto input = input_.find(indices.id());
    const int64_t rows = result.operand(0).extent(gather.axis);
    if (input == input_.end() || rows <= 0) return;
    int64_t& size = inspection_.table_sizes[inspection_.inputs[input->second].name];
    size = size == 0 ? rows : std::min(size, rows);
  }

  Inspection& inspection_;
  std::unordered_map<ValueId, size_t> input_;
  std::unordered_map<ValueId, size_t> row_;
  std::unordered_map<const void*, size_t> row_of_layer_;
  std::set<ValueId> exposed_;  // Those that another layer reads, or the user.
  std::set<ValueId> counted_;
  const Node* last_node_ = nullptr;
};

}  // namespace

std::optional<Shape> LayerTable::shape_of(const TensorInfo& input) const {
  const auto given = shapes_.find(input.name);
  return given == shapes_.end() ? input.shape : given->second;
}

void LayerTable::add_idle(std::shared_ptr<const Layer> layer, Value result, ValueId mark) {
  idle_layers_.emplace(mark, IdleLayer{std::move(layer), result});
}

void LayerTable::finish(const std::string& format, const std::vector<Tensor>& inputs,
                        const std::vector<Tensor>& outputs, const std::vector<Tensor>& named,
                        const std::set<ValueId>& needed) {
  inspection_ = {format};
  for (const Tensor& input : inputs) inspection_.inputs.push_back(input.info);
  Builder& builder = outputs[0].value.builder();
  Rows rows(inspection_, inputs);
  auto idle = idle_layers_.begin();
  for (ValueId id = 0; id <= builder.mark(); ++id) {
    for (; idle != idle_layers_.end() && idle->first <= id; ++idle) {
      const auto& [layer, result] = idle->second;
      if (needed.contains(result.id())) rows.add_idle(*layer, result);
    }
    if (needed.contains(id)) rows.add(Value(builder, id));
  }
  for (const Tensor& output : outputs) {
    inspection_.outputs.push_back(output.info);
    inspection_.output_layers.push_back(rows.expose(output.value));
  }
  rows.list_outputs(builder, named);
}

}  // namespace forerun::import
