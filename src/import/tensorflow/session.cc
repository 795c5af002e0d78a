#include "import/tensorflow/session.h"

#include <algorithm>

#include "import/common/custom.h"
#include "import/tensorflow/call.h"
#include "import/tensorflow/call_frame.h"
#include "import/tensorflow/messages.h"

namespace forerun::import::tensorflow {
namespace {

std::vector<int> roots_of(const Network& function) {
  std::vector<int> roots = function.effects;
  for (const Endpoint result : function.results) roots.push_back(result.node);
  return roots;
}

const OperatorTable<ItemOperator>& item_table() {
  static const OperatorTable<ItemOperator> all{control_operators(), resource_operators(),
                                               table_operators(), complex_operators()};
  return all;
}

Values values_among(const Items& items) {
  Values values;
  for (const Item& item : items) {
    if (item.value) values.push_back(item.value);
  }
  return values;
}

Item read_constant(Builder& builder, const NodeDef& node, const SavedModel& model) {
  const Proto tensor = node.attribute("value").message(attribute_field::tensor);
  if (model.constants && !lists_elements(tensor)) {
    const auto found = model.constants->find(node.name);
    if (found == model.constants->end()) invalid(R"(the manifest has no weight "{}")", node.name);
    const DType dtype = read_dtype(node.attribute("dtype").integer(attribute_field::type));
    return {cast(builder.constant(found->second), dtype)};
  }
  const Complex parts = read_tensor(builder, tensor, model.owner);
  return {.value = parts.real, .imaginary = parts.imaginary, .texts = listed_texts(tensor)};
}

}  // namespace

Routine::Routine(const Proto& function)
    : network(Network::of_function(function)), regions(network, roots_of(network)) {}

Library::Library(const Proto& graph) {
  enum : uint32_t { library = 2, function = 1, signature = 1, name = 1 };
  for (const Proto::Bytes bytes : graph.message(library).chunks(function)) {
    functions_.emplace(Proto(bytes).message(signature).text(name), bytes);
  }
}

const Routine& Library::get(std::string_view name) {
  if (const auto known = routines_.find(name); known != routines_.end()) return known->second;
  const auto found = functions_.find(name);
  if (found == functions_.end()) invalid("the graph has no function \"{}\"", name);
  return routines_.try_emplace(name, Proto(found->second)).first->second;
}

Items Session::lower(const NodeDef& node, const Items& inputs) {
  if (const CustomOperator* custom = find_custom(translator_.options(), {node.op})) {
    return guarded(node, inputs, [&] {
      Items results;
      for (const Value result :
           apply_custom(*custom, {.attributes = custom_attributes(node.attributes())}, builder(),
                        tensors(inputs), 1)) {
        results.push_back({result});
      }
      return results;
    });
  }
  // These see to refused inputs themselves, as most of their results need only some inputs.
  if (const ItemOperator* row = item_table().find(plain_op(node))) {
    return guarded(node, {}, [&] { return row->lower(*this, node, inputs); });
  }
  if (node.op == "Const")
    return guarded(node, {}, [&] { return Items{read_constant(builder(), node, model_)}; });
  if (library_.has(node.op)) return guarded(node, {}, [&] { return call(node.op, inputs); });
  if (!has_operator(node.op)) return lower_unknown(node, inputs);

  return guarded(node, inputs, [&] {
    const auto is_complex = [](const Item& item) { return !!item.imaginary; };
    if (std::any_of(inputs.begin(), inputs.end(), is_complex) ||
        (node.op == "Cast" && !find_dtype(node.attribute("DstT").integer(attribute_field::type)))) {
      return lower_on_complex(*this, node, inputs);
    }
    Items results;
    for (const Value result : lower_node(node.op, node.attributes(), tensors(inputs))) {
      results.push_back({result});
    }
    if (!results.empty()) follow_noise(node, inputs, results[0]);
    return results;
  });
}

// There is no telling what it does to the variables that it is given.
Items Session::lower_unknown(const NodeDef& node, const Items& inputs) {
  const Value refused = translator_.unknown_layer({std::string(node.name), std::string(node.op)},
                                                  values_among(inputs), 1)[0];
  for (const Item& item : inputs) {
    if (item.resource != nullptr) write(*item.resource, refused);
  }
  return {{refused}};
}

Items Session::call(std::string_view function, const Items& arguments) {
  constexpr int deepest_call = 64;
  if (call_depth_ >= deepest_call) {
    fail(Error::Kind::limit, "functions call each other more than {} deep", deepest_call);
  }
  const auto& [network, regions] = library_.get(function);
  if (arguments.size() != network.argument_count) {
    invalid("\"{}\" takes {} arguments and is given {}", function, network.argument_count,
            arguments.size());
  }
  spend(network.nodes.size());
  CallFrame frame(*this, network, regions);
  for (size_t index = 0; index < arguments.size(); ++index) {
    frame.set(static_cast<int>(index), {arguments[index]});
  }
  struct Deeper {
    int& depth;
    ~Deeper() { --depth; }
  } const deeper{++call_depth_};
  frame.run(network.effects);
  return frame.evaluate(network.results);
}

Items Session::guarded(const NodeDef& node, const Items& inputs, FunctionRef<Items()> lower) {
  Items results;
  const Values refusal = translator_.layer({std::string(node.name), std::string(node.op)},
                                           values_among(inputs), 1, [&] {
                                             results = lower();
                                             return Values();
                                           });
  return refusal.empty() ? results : Items{{refusal[0]}};
}

Value Session::tensor(const Item& item) {
  if (item.is_reference) return read(*item.resource);
  if (item.imaginary) unsupported("complex numbers are not supported here");
  if (!item.value) unsupported("handles and results for training are not supported here");
  return item.value;
}

Values Session::tensors(const Items& items) {
  Values values;
  for (const Item& item : items) values.push_back(tensor(item));
  return values;
}

std::shared_ptr<const io::MappedFile> Session::asset(std::string_view path) const {
  return model_.files->open_named(fmt::format("assets/{}", path.substr(path.rfind('/') + 1)));
}

void Session::spend(size_t nodes) {
  constexpr size_t most_nodes = 2'000'000;
  spent_ += nodes + 1;
  if (spent_ > most_nodes) {
    fail(Error::Kind::limit, "with its functions inlined the graph has over {} nodes", most_nodes);
  }
}

const Item& input(const Items& inputs, size_t index) {
  if (index >= inputs.size()) invalid("it has {} inputs, which is too few", inputs.size());
  return inputs[index];
}

bool has_node_type(std::string_view type) {
  return has_operator(type) || item_table().find(type) != nullptr;
}

std::vector<std::string> node_types() {
  std::set<std::string> types{"Const", "Placeholder", "Exit"};
  for (std::string& type : operator_types()) types.insert(std::move(type));
  for (const ItemOperator* row : item_table().rows()) types.emplace(row->name);
  return {types.begin(), types.end()};
}

}  // namespace forerun::import::tensorflow
