#include "import/openvino/ops/port_map.h"

#include <algorithm>
#include <map>

#include "core/fail.h"

namespace forerun::import::openvino {
namespace {

// `start` and `end` count from the back if negative, and -1 is the far end. The higher of the two
// is the last index that is walked, except in legacy files, where it is one past that.
std::optional<Slicing> read_slicing(const Attributes& rule, bool legacy) {
  if (!rule.has("axis") || (legacy && rule.integer("axis") == -1)) return std::nullopt;
  const int64_t stride = rule.integer("stride", 1);
  const int64_t part = checked_multiply(stride, stride < 0 ? -1 : 1);
  if (stride == 0 || (!legacy && rule.integer("part_size", 1) != part)) {
    unsupported("parts of {} that are {} apart are not supported", rule.integer("part_size", 1),
                stride);
  }
  const int64_t low = rule.integer(stride > 0 ? "start" : "end", 0);
  const int64_t high = rule.integer(stride > 0 ? "end" : "start", -1);
  const int64_t end = high == -1 ? INT64_MAX : checked_add(high, legacy && high >= 0 ? 0 : 1);
  return Slicing{rule.integer("axis"), stride, legacy && low < -1 ? low + 1 : low, end};
}

}  // namespace

PortMap::PortMap(const IrLayer& layer, const Network& body, const char* name) {
  const pugi::xml_node rules = layer.element.child(name);
  for (const pugi::xml_node element : rules.children("input")) {
    const Attributes rule = attributes_of(element);
    const size_t parameter =
        body.parameter_at(rule.integer("internal_layer_id"), rule.integer("internal_port_id", 0));
    if (rule.text("purpose", "") == "current_iteration") counter = parameter;
    if (const int64_t port = rule.integer("external_port_id"); port >= 0) {
      inputs.push_back({layer.input_index(port), parameter, read_slicing(rule, body.legacy)});
    }
  }

  // Writers number the outputs by port or by index, and the two agree in their order.
  std::map<int64_t, Output> by_port;
  for (const pugi::xml_node element : rules.children("output")) {
    const Attributes rule = attributes_of(element);
    const Endpoint source =
        body.result_at(rule.integer("internal_layer_id"), rule.integer("internal_port_id", 0));
    if (rule.text("purpose", "") == "execution_condition") condition = source;
    if (const int64_t port = rule.integer("external_port_id"); port >= 0) {
      by_port.emplace(port, Output{source, read_slicing(rule, body.legacy)});
    }
  }
  if (by_port.size() != layer.outputs.size()) {
    invalid("its {} gives {} outputs, expected {}", name, by_port.size(), layer.outputs.size());
  }
  for (const auto& [port, output] : by_port) outputs.push_back(output);

  for (const pugi::xml_node element : layer.element.child("back_edges").children("edge")) {
    const Attributes edge = attributes_of(element);
    const size_t parameter =
        body.parameter_at(edge.integer("to-layer"), edge.integer("to-port", 0));
    const auto fed = std::find_if(inputs.begin(), inputs.end(),
                                  [&](const Input& input) { return input.parameter == parameter; });
    if (fed == inputs.end() || fed->slicing) {
      invalid("a back edge leads to {}, which has no first value", body.layers[parameter]);
    }
    fed->next = body.result_at(edge.integer("from-layer"), edge.integer("from-port", 0));
  }
}

}  // namespace forerun::import::openvino
