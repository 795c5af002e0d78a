// The numbers here are those of the fields in onnx.proto.
#include "import/onnx/file.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "core/fail.h"

namespace forerun::import::onnx {
namespace {

constexpr int deepest_graph = 32;

GraphDef parse_graph(const Proto& message, int depth);

std::string_view domain_of(std::string_view text) { return text == "ai.onnx" ? "" : text; }

Attribute parse_attribute(const Proto& message, int depth) {
  Attribute attribute{.name = std::string(message.text(1)),
                      .kind = message.integer(20),
                      .reference = std::string(message.text(21))};
  switch (attribute.kind) {
    case Attribute::real: attribute.real_values = {static_cast<float>(message.real(2))}; break;
    case Attribute::integer: attribute.integer_values = {message.integer(3)}; break;
    case Attribute::text: attribute.text_values.emplace_back(message.text(4)); break;
    case Attribute::tensor: attribute.tensor_message = message.bytes(5); break;
    case Attribute::sparse: attribute.tensor_message = message.bytes(22); break;
    case Attribute::graph:
      attribute.body = std::make_shared<GraphDef>(parse_graph(message.message(6), depth + 1));
      break;
    case Attribute::reals: attribute.real_values = message.floats(7); break;
    case Attribute::integers: attribute.integer_values = message.integers(8); break;
    case Attribute::texts:
      for (const std::string_view text : message.texts(9)) attribute.text_values.emplace_back(text);
      break;
    default: break;  // An operator that asks for it refuses it.
  }
  return attribute;
}

Attributes parse_attributes(const Proto& message, uint32_t field, int depth) {
  Attributes attributes;
  for (const Proto::Bytes bytes : message.chunks(field)) {
    attributes.push_back(parse_attribute(Proto(bytes), depth));
  }
  return attributes;
}

std::vector<NodeDef> parse_nodes(const Proto& message, uint32_t field, int depth) {
  std::vector<NodeDef> nodes;
  for (const Proto::Bytes bytes : message.chunks(field)) {
    const Proto node(bytes);
    nodes.push_back({.name = node.text(3),
                     .domain = domain_of(node.text(7)),
                     .op_type = node.text(4),
                     .overload = node.text(8),
                     .inputs = node.texts(1),
                     .outputs = node.texts(2),
                     .attributes = parse_attributes(node, 5, depth)});
    NodeDef& last = nodes.back();
    if (last.name.empty() && !last.outputs.empty()) last.name = last.outputs[0];
  }
  return nodes;
}

Names names_read_by(const NodeDef& node) {
  Names names = node.inputs;
  for (const Attribute& attribute : node.attributes) {
    if (attribute.body) {
      names.insert(names.end(), attribute.body->captures.begin(), attribute.body->captures.end());
    }
  }
  return names;
}

// Sorts the nodes and finds the captures. The format demands sorted nodes, but tools that edit
// graphs often append theirs at the end.
void link(GraphDef& graph) {
  std::unordered_set<std::string_view> known{""};
  for (const InputDef& input : graph.inputs) known.insert(input.name);
  for (const InitializerDef& initializer : graph.initializers) known.insert(initializer.name);
  std::unordered_map<std::string_view, size_t> producers;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    for (const std::string_view name : graph.nodes[index].outputs) {
      if (name.empty()) continue;
      if (!known.insert(name).second) invalid("the tensor \"{}\" is defined twice", name);
      producers.emplace(name, index);
    }
  }
  const auto note_use = [&](std::string_view name) {
    if (known.insert(name).second) graph.captures.push_back(name);
  };

  enum State : uint8_t { waiting, open, placed };
  std::vector<State> states(graph.nodes.size(), waiting);
  std::vector<size_t> pending;
  for (size_t index = graph.nodes.size(); index-- > 0;) pending.push_back(index);
  std::vector<NodeDef> sorted;
  while (!pending.empty()) {
    const size_t index = pending.back();
    if (states[index] != waiting) {
      if (states[index] == open) sorted.push_back(std::move(graph.nodes[index]));
      states[index] = placed;
      pending.pop_back();
      continue;
    }
    states[index] = open;
    for (const std::string_view name : names_read_by(graph.nodes[index])) {
      note_use(name);
      const auto producer = producers.find(name);
      if (producer == producers.end() || states[producer->second] == placed) continue;
      if (states[producer->second] == open) invalid("the tensor \"{}\" depends on itself", name);
      pending.push_back(producer->second);
    }
  }
  std::for_each(graph.outputs.begin(), graph.outputs.end(), note_use);
  graph.nodes = std::move(sorted);
}

GraphDef parse_graph(const Proto& message, int depth) {
  if (depth > deepest_graph) {
    fail(Error::Kind::limit, "subgraphs are nested more than {} deep", deepest_graph);
  }
  GraphDef graph{.nodes = parse_nodes(message, 1, depth)};
  for (const Proto& input : message.messages(11)) {
    graph.inputs.push_back({input.text(1), input.bytes(2)});
  }
  for (const Proto::Bytes tensor : message.chunks(5)) {
    graph.initializers.push_back({Proto(tensor).text(8), tensor});
  }
  for (const Proto::Bytes sparse : message.chunks(15)) {
    graph.initializers.push_back({Proto(sparse).message(1).text(8), sparse, true});
  }
  for (const Proto& output : message.messages(12)) graph.outputs.push_back(output.text(1));
  link(graph);
  return graph;
}

Opsets parse_opsets(const Proto& message, uint32_t field) {
  Opsets opsets;
  for (const Proto& opset : message.messages(field)) {
    int64_t& version = opsets[domain_of(opset.text(1))];
    version = std::max(version, opset.integer(2));
  }
  return opsets;
}

FunctionDef parse_function(const Proto& message, const Opsets& of_model) {
  FunctionDef function;
  function.body.nodes = parse_nodes(message, 7, 0);
  function.body.outputs = message.texts(5);
  function.defaults = parse_attributes(message, 11, 0);
  function.opsets = parse_opsets(message, 9);
  function.opsets.insert(of_model.begin(), of_model.end());
  for (const std::string_view name : message.texts(4)) function.body.inputs.push_back({name});
  link(function.body);
  return function;
}

}  // namespace

std::string function_key(std::string_view domain, std::string_view name,
                         std::string_view overload) {
  return fmt::format("{}:{}:{}", domain, name, overload);
}

ModelDef parse_model(Proto::Bytes bytes) {
  const Proto message(bytes);
  if (!message.has(7)) invalid("the ONNX model has no graph");
  ModelDef model{parse_opsets(message, 8), parse_graph(message.message(7), 0)};
  for (const Proto& function : message.messages(25)) {
    model.functions.emplace(
        function_key(domain_of(function.text(10)), function.text(1), function.text(13)),
        parse_function(function, model.opsets));
  }
  return model;
}

}  // namespace forerun::import::onnx
