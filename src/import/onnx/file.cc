#include "import/onnx/file.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "core/fail.h"
#include "import/onnx/fields.h"

namespace forerun::import::onnx {
namespace {

constexpr int deepest_graph = 32;

GraphDef parse_graph(const Proto& message, int depth);

std::string_view domain_of(std::string_view text) { return text == "ai.onnx" ? "" : text; }

Attributes::Content parse_content(const Proto& message, int depth) {
  namespace field = attribute_field;
  using Object = Attributes::Object;
  if (const std::string_view reference = message.text(field::reference); !reference.empty()) {
    return Object{Reference{std::string(reference)}};
  }
  switch (message.integer(field::type)) {
    case attribute_type::real: return message.real(field::real);
    case attribute_type::integer: return message.integer(field::integer);
    case attribute_type::text: return std::string(message.text(field::text));
    case attribute_type::tensor: return Object{TensorDef{message.bytes(field::tensor)}};
    case attribute_type::sparse_tensor:
      return Object{TensorDef{message.bytes(field::sparse_tensor), true}};
    case attribute_type::graph:
      return Object{
          std::make_shared<const GraphDef>(parse_graph(message.message(field::graph), depth + 1))};
    case attribute_type::reals: {
      const std::vector<float> reals = message.floats(field::reals);
      return std::vector<double>(reals.begin(), reals.end());
    }
    case attribute_type::integers: return message.integers(field::integers);
    case attribute_type::texts: {
      const Names texts = message.texts(field::texts);
      return std::vector<std::string>(texts.begin(), texts.end());
    }
    default: return Object{};  // An operator that asks for it refuses it.
  }
}

AttributeDefs parse_attributes(const Proto& message, uint32_t field, int depth) {
  AttributeDefs attributes;
  for (const Proto::Bytes bytes : message.chunks(field)) {
    const Proto attribute(bytes);
    attributes.push_back(
        {std::string(attribute.text(attribute_field::name)), parse_content(attribute, depth)});
  }
  return attributes;
}

std::vector<NodeDef> parse_nodes(const Proto& message, uint32_t field, int depth) {
  std::vector<NodeDef> nodes;
  for (const Proto::Bytes bytes : message.chunks(field)) {
    const Proto node(bytes);
    nodes.push_back({.name = node.text(node_field::name),
                     .domain = domain_of(node.text(node_field::domain)),
                     .op_type = node.text(node_field::op_type),
                     .overload = node.text(node_field::overload),
                     .inputs = node.texts(node_field::input),
                     .outputs = node.texts(node_field::output),
                     .attributes = parse_attributes(node, node_field::attribute, depth)});
    NodeDef& last = nodes.back();
    if (last.name.empty() && !last.outputs.empty()) last.name = last.outputs[0];
  }
  return nodes;
}

Names names_read_by(const NodeDef& node) {
  Names names = node.inputs;
  for (const Attributes::Entry& attribute : node.attributes) {
    if (const Body* body = attribute.object<Body>()) {
      names.insert(names.end(), (*body)->captures.begin(), (*body)->captures.end());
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
  GraphDef graph{.nodes = parse_nodes(message, graph_field::node, depth)};
  for (const Proto& input : message.messages(graph_field::input)) {
    graph.inputs.push_back(
        {input.text(value_info_field::name), input.bytes(value_info_field::type)});
  }
  for (const Proto::Bytes tensor : message.chunks(graph_field::initializer)) {
    graph.initializers.push_back({Proto(tensor).text(tensor_field::name), {tensor}});
  }
  for (const Proto::Bytes sparse : message.chunks(graph_field::sparse_initializer)) {
    const Proto values = Proto(sparse).message(sparse_tensor_field::values);
    graph.initializers.push_back({values.text(tensor_field::name), {sparse, true}});
  }
  for (const Proto& output : message.messages(graph_field::output)) {
    graph.outputs.push_back(output.text(value_info_field::name));
  }
  link(graph);
  return graph;
}

Opsets parse_opsets(const Proto& message, uint32_t field) {
  Opsets opsets;
  for (const Proto& opset : message.messages(field)) {
    int64_t& version = opsets[domain_of(opset.text(opset_field::domain))];
    version = std::max(version, opset.integer(opset_field::version));
  }
  return opsets;
}

FunctionDef parse_function(const Proto& message, const Opsets& of_model) {
  FunctionDef function;
  function.body.nodes = parse_nodes(message, function_field::node, 0);
  function.body.outputs = message.texts(function_field::output);
  function.defaults = parse_attributes(message, function_field::attribute_proto, 0);
  function.opsets = parse_opsets(message, function_field::opset_import);
  function.opsets.insert(of_model.begin(), of_model.end());
  for (const std::string_view name : message.texts(function_field::input)) {
    function.body.inputs.push_back({name});
  }
  link(function.body);
  return function;
}

Metadata parse_metadata(const Proto& message) {
  Metadata metadata;
  for (const Proto& entry : message.messages(model_field::metadata_props)) {
    metadata.emplace_back(entry.text(entry_field::key), entry.text(entry_field::value));
  }
  constexpr std::pair<const char*, uint32_t> notes[] = {
      {"producer_name", model_field::producer_name},
      {"producer_version", model_field::producer_version},
      {"doc_string", model_field::doc_string}};
  for (const auto& [key, field] : notes) {
    if (!message.text(field).empty()) metadata.emplace_back(key, message.text(field));
  }
  return metadata;
}

}  // namespace

std::string function_key(std::string_view domain, std::string_view name,
                         std::string_view overload) {
  return fmt::format("{}:{}:{}", domain, name, overload);
}

ModelDef parse_model(Proto::Bytes bytes) {
  const Proto message(bytes);
  if (!message.has(model_field::graph)) invalid("the ONNX model has no graph");
  ModelDef model{parse_opsets(message, model_field::opset_import),
                 parse_graph(message.message(model_field::graph), 0)};
  for (const Proto& function : message.messages(model_field::functions)) {
    model.functions.emplace(
        function_key(domain_of(function.text(function_field::domain)),
                     function.text(function_field::name), function.text(function_field::overload)),
        parse_function(function, model.opsets));
  }
  model.metadata = parse_metadata(message);
  return model;
}

}  // namespace forerun::import::onnx
