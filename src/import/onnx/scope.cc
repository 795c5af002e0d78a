#include "import/onnx/scope.h"

#include <algorithm>

#include "import/common/custom.h"
#include "import/onnx/operators.h"

namespace forerun::import::onnx {
namespace {

constexpr int deepest_scope = 64;
// Functions that call functions, and loops within loops, multiply the nodes of a small file.
constexpr int64_t most_nodes = 1 << 19;

Layer layer_of(const NodeDef& node) {
  return {std::string(node.name), qualified_name(node.domain, node.op_type)};
}

const CustomOperator* find_custom(const Translator& translator, const NodeDef& node) {
  const std::string domain(node.domain.empty() ? "ai.onnx" : node.domain), type(node.op_type);
  return import::find_custom(translator.options(),
                             {domain + "." + type, domain + "::" + type, type});
}

// Attributes that hold tensors are the weights.
CustomLayer describe(const Attributes& attributes, TensorReader& tensors) {
  CustomLayer layer{.attributes = custom_attributes(attributes)};
  for (const Attributes::Entry& given : attributes.entries()) {
    if (const auto* tensor = given.object<TensorDef>()) {
      layer.weights.emplace_back(given.name, expect_tensor(tensors.read(*tensor)).tensor());
    }
  }
  return layer;
}

}  // namespace

Scope Scope::inner() const {
  if (depth_ >= deepest_scope) {
    fail(Error::Kind::limit, "functions and subgraphs are nested more than {} deep", deepest_scope);
  }
  Scope scope(import_);
  scope.depth_ = depth_ + 1;
  return scope;
}

void Scope::define(std::string_view name, Value value) {
  if (name.empty()) return;
  const bool offered = depth_ == 0 && value.op<Wrapped>() == nullptr;
  values_[name] = offered ? import_.translator.name(std::string(name), value) : value;
}

Value Scope::find(std::string_view name) const {
  if (name.empty()) return {};
  for (const Scope* scope = this; scope != nullptr; scope = scope->outer_) {
    if (const auto found = scope->values_.find(name); found != scope->values_.end()) {
      return found->second;
    }
  }
  invalid("nothing defines the tensor \"{}\"", name);
}

Value Scope::attempt(std::string_view name, std::string_view kind,
                     FunctionRef<Value()> make) const {
  const Layer layer{std::string(name), std::string(kind)};
  return import_.translator.layer(layer, {}, 1, [&] { return Values{make()}; })[0];
}

void Scope::run_model() {
  const GraphDef& graph = import_.model.graph;
  add_initializers(graph);
  for (const InputDef& input : graph.inputs) {
    if (values_.contains(input.name)) continue;
    values_[input.name] = import_.translator.try_input(std::string(input.name), [&] {
      const Type type = type_from(Proto(input.type_message));
      return TensorInfo{std::string(input.name), type.dtype, type.shape};
    });
  }
  add_nodes(graph);
  const Values outputs = outputs_of(graph);
  for (size_t index = 0; index < outputs.size(); ++index) {
    import_.translator.output(std::string(graph.outputs[index]), outputs[index]);
  }
}

Values Scope::run_subgraph(const GraphDef& graph, const Values& inputs) {
  Scope scope = inner();
  scope.outer_ = this;
  scope.opsets_ = opsets_;
  scope.arguments_ = arguments_;
  scope.add_initializers(graph);
  // Inputs past those that are given must have initializers.
  if (inputs.size() > graph.inputs.size()) {
    invalid("a subgraph has {} inputs, expected {}", graph.inputs.size(), inputs.size());
  }
  for (size_t index = 0; index < inputs.size(); ++index) {
    scope.define(graph.inputs[index].name, inputs[index]);
  }
  scope.add_nodes(graph);
  return scope.outputs_of(graph);
}

Values Scope::run_function(const NodeDef& node, const FunctionDef& function, const Values& inputs) {
  const GraphDef& body = function.body;
  if (inputs.size() > body.inputs.size() || node.outputs.size() > body.outputs.size()) {
    invalid("the function {} is called with too many inputs or outputs", node.op_type);
  }
  AttributeDefs arguments = resolve(node.attributes);
  arguments.insert(arguments.end(), function.defaults.begin(), function.defaults.end());
  Scope scope = inner();
  scope.opsets_ = &function.opsets;
  scope.arguments_ = &arguments;
  for (size_t index = 0; index < body.inputs.size(); ++index) {
    scope.define(body.inputs[index].name, index < inputs.size() ? inputs[index] : Value());
  }
  scope.add_nodes(body);
  Values outputs;
  for (const std::string_view name : body.outputs) outputs.push_back(scope.find(name));
  return outputs;
}

void Scope::add_initializers(const GraphDef& graph) {
  for (const InitializerDef& initializer : graph.initializers) {
    define(initializer.name, attempt(initializer.name, "initializer",
                                     [&] { return tensors().read(initializer.tensor); }));
  }
}

void Scope::add_nodes(const GraphDef& graph) {
  for (const NodeDef& node : graph.nodes) {
    if (++import_.nodes_read > most_nodes) {
      fail(Error::Kind::limit, "the model expands to more than {} nodes", most_nodes);
    }
    Values inputs;
    for (const std::string_view name : node.inputs) inputs.push_back(find(name));
    const Values results = run_node(node, inputs);
    for (size_t index = 0; index < node.outputs.size(); ++index) {
      define(node.outputs[index], results[index]);
    }
  }
}

Values Scope::outputs_of(const GraphDef& graph) const {
  Values outputs;
  for (const std::string_view name : graph.outputs) {
    outputs.push_back(attempt(name, "output", [&] {
      const Value value = depth_ == 0 ? expect_tensor(find(name)) : find(name);
      if (!value) invalid("the output is missing");
      return value;
    }));
  }
  return outputs;
}

const FunctionDef* Scope::find_function(const NodeDef& node) const {
  const auto& functions = import_.model.functions;
  const auto found = functions.find(function_key(node.domain, node.op_type, node.overload));
  return found != functions.end() ? &found->second : nullptr;
}

Values Scope::run_node(const NodeDef& node, const Values& inputs) {
  Translator& translator = import_.translator;
  if (const CustomOperator* custom = find_custom(translator, node)) {
    return translator.layer(layer_of(node), inputs, node.outputs.size(), [&] {
      std::for_each(inputs.begin(), inputs.end(), expect_tensor);
      return apply_custom(*custom, describe(Attributes(resolve(node.attributes)), tensors()),
                          translator.builder(), inputs, node.outputs.size());
    });
  }
  const Operator* known = find_operator(node.domain, node.op_type);
  if (const FunctionDef* function = known == nullptr ? find_function(node) : nullptr) {
    return run_function(node, *function, inputs);
  }
  // The subgraphs of a node that is refused are never walked, and may hold unknown operators too.
  Values operands = inputs;
  if (known == nullptr || std::any_of(inputs.begin(), inputs.end(), Translator::is_refused)) {
    add_unknown_within(node, operands);
  }
  if (known == nullptr)
    return translator.unknown_layer(layer_of(node), operands, node.outputs.size());

  return translator.layer(layer_of(node), operands, node.outputs.size(), [&] {
    const auto opset = opsets_->find(node.domain);
    if (opset == opsets_->end()) invalid("the model imports no opset of the operator's domain");
    const Operator& op = in_opset(node.domain, node.op_type, opset->second);
    if ((op.needs & opens_wrapped) == 0) std::for_each(inputs.begin(), inputs.end(), expect_tensor);
    return Call(*this, node, opset->second, inputs, resolve(node.attributes)).lower(op);
  });
}

void Scope::add_unknown_within(const NodeDef& node, Values& refusals) const {
  for (const Attributes::Entry& attribute : node.attributes) {
    const Body* body = attribute.object<Body>();
    if (body == nullptr) continue;
    for (const NodeDef& within : (*body)->nodes) {
      if (find_operator(within.domain, within.op_type) == nullptr && !find_function(within) &&
          find_custom(import_.translator, within) == nullptr) {
        refusals.push_back(import_.translator.unknown_layer(layer_of(within), {}, 1)[0]);
      }
      add_unknown_within(within, refusals);
    }
  }
}

// An attribute that refers to one which the caller left out is left out too.
AttributeDefs Scope::resolve(const AttributeDefs& attributes) const {
  AttributeDefs resolved;
  for (const Attributes::Entry& attribute : attributes) {
    const auto* reference = attribute.object<Reference>();
    if (reference == nullptr) {
      resolved.push_back(attribute);
      continue;
    }
    if (arguments_ == nullptr) {
      invalid("{} refers to an attribute outside a function", attribute.name);
    }
    const auto given = std::ranges::find(*arguments_, reference->name, &Attributes::Entry::name);
    if (given != arguments_->end()) resolved.push_back({attribute.name, given->content});
  }
  return resolved;
}

}  // namespace forerun::import::onnx
