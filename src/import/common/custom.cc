#include "import/common/custom.h"

#include <algorithm>
#include <exception>
#include <utility>

#include "graph/ops/control.h"

namespace forerun::import {
namespace {

// Whatever the user's code throws reaches the caller as an `Error`.
template <class Action>
auto guarded(const Action& action) {
  try {
    return action();
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    misuse("{}", error.what());
  }
}

}  // namespace

const CustomOperator* find_custom(const LoadOptions& options,
                                  std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    const auto found = std::find_if(options.operators.rbegin(), options.operators.rend(),
                                    [&](const auto& custom) { return custom->name == name; });
    if (found != options.operators.rend()) return found->get();
  }
  return nullptr;
}

std::vector<CustomLayer::Attribute> custom_attributes(const Attributes& attributes) {
  std::vector<CustomLayer::Attribute> listed;
  for (const auto& [name, content] : attributes.entries()) {
    if (std::holds_alternative<Attributes::Object>(content)) continue;
    CustomLayer::Attribute& attribute = listed.emplace_back(CustomLayer::Attribute{name});
    if (const auto* spelled = std::get_if<Attributes::Spelled>(&content)) {
      attribute.text = spelled->text;
      attribute.numbers = parse_numbers(spelled->text).value_or(std::vector<double>());
    } else if (const auto* dtype = std::get_if<DType>(&content)) {
      attribute.text = to_string(*dtype);
    } else if (const auto* text = std::get_if<std::string>(&content)) {
      attribute.text = *text;
    } else if (const auto* texts = std::get_if<std::vector<std::string>>(&content)) {
      attribute.text = joined(*texts, ",");
    } else {
      attribute.numbers = attributes.numbers(name);
    }
  }
  return listed;
}

Values apply_custom(const CustomOperator& custom, CustomLayer layer, Builder& builder,
                    const Values& operands, size_t result_count) {
  layer.name = builder.layer()->name;
  layer.kind = builder.layer()->kind;
  // The operator may keep tensors, and the file that they lie in goes when loading ends.
  for (auto& [name, weight] : layer.weights) weight = weight.clone();
  Values present;
  for (const Value operand : operands) {
    if (!operand) continue;
    present.push_back(operand);
    layer.inputs.push_back({"", operand.dtype(), operand.type().shape});
    layer.constants.push_back(operand.is_constant() ? operand.tensor().clone() : Tensor());
  }
  while (layer.outputs.size() < result_count) {
    layer.outputs.push_back({"", present.empty() ? DType::float32 : present[0].dtype()});
  }

  CustomKernel kernel = guarded([&] { return custom.make(layer); });
  if (kernel.outputs.size() < layer.outputs.size()) {
    invalid("the operator has {} outputs, and the layer needs {}", kernel.outputs.size(),
            layer.outputs.size());
  }
  op::Custom op;
  for (const TensorInfo& output : kernel.outputs) {
    const Shape shape = output.shape.value_or(Shape());
    if (std::any_of(shape.begin(), shape.end(), [](int64_t size) { return size < Shape::free; })) {
      invalid("the operator states an output of shape {}", shape);
    }
    op.results.push_back({output.dtype, output.shape});
  }
  op.compute = [compute = std::move(kernel.compute)](std::span<const Tensor> inputs) {
    return guarded([&] { return compute(inputs); });
  };
  return builder.add(op, present);
}

}  // namespace forerun::import
