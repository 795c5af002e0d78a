#include "import/openvino/network.h"

#include <algorithm>
#include <functional>
#include <queue>

#include "core/fail.h"

namespace forerun::import::openvino {
namespace {

constexpr int deepest_body = 16;

// Commas separate the names, and "\," is a comma within one.
std::vector<std::string> split_names(std::string_view text) {
  std::vector<std::string> names(1);
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == ',') {
      names.emplace_back();
    } else {
      names.back() += text[text.substr(at, 2) == "\\," ? ++at : at];
    }
  }
  std::erase(names, "");
  return names;
}

std::vector<Port> read_ports(pugi::xml_node list) {
  std::vector<Port> ports;
  for (const pugi::xml_node element : list.children("port")) {
    Port& port = ports.emplace_back(Port{.id = attributes_of(element).integer("id"),
                                         .precision = text_of(element, "precision"),
                                         .names = split_names(text_of(element, "names"))});
    for (const pugi::xml_node dim : element.children("dim")) {
      port.shape.push_back(parse_extent(dim.child_value()));
    }
  }
  return ports;
}

int read_opset(std::string_view version) {
  // Early releases of version 10 kept a few operators outside the first set.
  if (version.empty() || version == "experimental" || version == "extension") return 1;
  const auto numbers =
      version.starts_with("opset") ? parse_numbers(version.substr(5)) : std::nullopt;
  const bool known = numbers && numbers->size() == 1 && (*numbers)[0] >= 1 && (*numbers)[0] < 100;
  return known ? static_cast<int>((*numbers)[0]) : -1;
}

// Legacy files also write <convolution_data>, <fc_data>, <crop-data> and so on.
pugi::xml_node data_of(pugi::xml_node layer) {
  return layer.find_child(
      [](pugi::xml_node child) { return std::string_view(child.name()).ends_with("data"); });
}

IrLayer read_layer(pugi::xml_node element, bool legacy, std::string_view precision, int depth) {
  IrLayer layer{{std::string(text_of(element, "name")), std::string(text_of(element, "type"))}};
  try {
    layer.id = attributes_of(element).integer("id");
    layer.element = element;
    layer.data = data_of(element);
    layer.key = lower_case(layer.kind);
    if (layer.key == "activation") layer.key = lower_case(text_of(layer.data, "type"));
    layer.opset = legacy ? 0 : read_opset(text_of(element, "version"));
    layer.precision = text_of(element, "precision");
    if (layer.precision.empty()) layer.precision = precision;
    layer.inputs = read_ports(element.child("input"));
    layer.outputs = read_ports(element.child("output"));
    if ((layer.is_parameter() && layer.outputs.size() != 1) ||
        (layer.key == "result" && (layer.inputs.size() != 1 || !layer.outputs.empty()))) {
      invalid("it must have exactly one port");
    }
    if (layer.key == "result")
      layer.inputs[0].names = split_names(text_of(element, "output_names"));
    for (const char* name : {"body", "then_body", "else_body"}) {
      if (const pugi::xml_node body = element.child(name)) {
        layer.bodies.emplace_back(body, legacy, layer.precision, depth + 1);
      }
    }
  } catch (const Error& error) {
    throw error.within(to_string(layer));
  }
  return layer;
}

std::optional<size_t> index_of(const std::vector<Port>& ports, int64_t id) {
  for (size_t index = 0; index < ports.size(); ++index) {
    if (ports[index].id == id) return index;
  }
  return std::nullopt;
}

}  // namespace

size_t IrLayer::input_index(int64_t port) const {
  const std::optional<size_t> index = index_of(inputs, port);
  if (!index) invalid("it has no input port {}", port);
  return *index;
}

size_t IrLayer::output_index(int64_t port) const {
  const std::optional<size_t> index = index_of(outputs, port);
  if (!index) invalid("it has no output port {}", port);
  return *index;
}

Network::Network(pugi::xml_node element, bool legacy, std::string_view precision, int depth)
    : legacy(legacy) {
  if (depth > deepest_body) {
    fail(Error::Kind::limit, "bodies are nested more than {} deep", deepest_body);
  }
  for (const pugi::xml_node layer : element.child("layers").children("layer")) {
    layers.push_back(read_layer(layer, legacy, precision, depth));
    by_id_.emplace(layers.back().id, layers.size() - 1);
  }
  for (const pugi::xml_node edge : element.child("edges").children("edge")) {
    connect(attributes_of(edge));
  }
  std::vector<IrLayer> parameters;
  for (IrLayer& layer : layers) {
    for (Port& port : layer.inputs) {
      if (port.source) continue;
      if (!legacy || depth == 0) invalid("{}: no edge leads to input port {}", layer, port.id);
      parameters.push_back({{layer.name, "Parameter"}, -1, "parameter"});
      parameters.back().outputs = {port};
      port.source = {layers.size() + parameters.size() - 1, 0};
    }
  }
  layers.insert(layers.end(), parameters.begin(), parameters.end());
  sort();
}

std::optional<Endpoint> Network::find(int64_t layer, int64_t port,
                                      std::vector<Port> IrLayer::*side) const {
  for (auto [at, end] = by_id_.equal_range(layer); at != end; ++at) {
    if (const auto index = index_of(layers[at->second].*side, port)) {
      return Endpoint{at->second, *index};
    }
  }
  return std::nullopt;
}

size_t Network::find(int64_t layer) const {
  const auto found = by_id_.find(layer);
  if (found == by_id_.end()) invalid("its body has no layer with id {}", layer);
  return found->second;
}

void Network::connect(const Attributes& edge) {
  const int64_t from_layer = edge.integer("from-layer"), from_port = edge.integer("from-port");
  const int64_t to_layer = edge.integer("to-layer"), to_port = edge.integer("to-port");
  const std::optional<Endpoint> from = find(from_layer, from_port, &IrLayer::outputs);
  const std::optional<Endpoint> to = find(to_layer, to_port, &IrLayer::inputs);
  if (!from || !to) {
    const auto describe = [&](int64_t id) {
      return by_id_.contains(id) ? to_string(layers[find(id)]) : fmt::format("layer {}", id);
    };
    const int64_t at_fault = from ? to_layer : from_layer;
    invalid("the edge from port {} of {} to port {} of {} dangles: there is no such {}", from_port,
            describe(from_layer), to_port, describe(to_layer),
            !by_id_.contains(at_fault) ? fmt::format("layer {}", at_fault)
            : from                     ? fmt::format("input port {}", to_port)
                                       : fmt::format("output port {}", from_port));
  }
  Port& port = layers[to->layer].inputs[to->output];
  if (port.source && port.source != from) {
    invalid("{}: two edges lead to input port {}", layers[to->layer], to_port);
  }
  port.source = from;
  layers[from->layer].outputs[from->output].is_read = true;
}

// Of the layers that are ready, the one that comes first in the file is taken.
void Network::sort() {
  std::vector<std::vector<size_t>> readers(layers.size());
  std::vector<size_t> waiting(layers.size());
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (size_t index = 0; index < layers.size(); ++index) {
    for (const Port& port : layers[index].inputs) readers[port.source->layer].push_back(index);
    waiting[index] = layers[index].inputs.size();
    if (waiting[index] == 0) ready.push(index);
  }
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (const size_t reader : readers[order.back()]) {
      if (--waiting[reader] == 0) ready.push(reader);
    }
  }
  if (order.size() == layers.size()) return;

  // Going upstream among the layers that are left must come round to one of them again.
  size_t at = std::max_element(waiting.begin(), waiting.end()) - waiting.begin();
  for (std::vector<bool> seen(layers.size()); !seen[at];) {
    seen[at] = true;
    const std::vector<Port>& inputs = layers[at].inputs;
    at = std::find_if(inputs.begin(), inputs.end(), [&](const Port& port) {
           return waiting[port.source->layer] > 0;
         })->source->layer;
  }
  invalid("{}: it lies on a cycle of edges", layers[at]);
}

size_t Network::parameter_at(int64_t layer, int64_t port) const {
  size_t index = find(layer);
  if (const std::optional<Endpoint> input = find(layer, port, &IrLayer::inputs); input && legacy) {
    index = layers[input->layer].inputs[input->output].source->layer;
  }
  if (!layers[index].is_parameter()) invalid("{} is not an input of the body", layers[index]);
  return index;
}

Endpoint Network::result_at(int64_t layer, int64_t port) const {
  const IrLayer& result = layers[find(layer)];
  if (result.key == "result") return *result.inputs[0].source;
  const std::optional<Endpoint> output = find(layer, port, &IrLayer::outputs);
  if (!output) invalid("{} is not an output of the body", result);
  return *output;
}

}  // namespace forerun::import::openvino
