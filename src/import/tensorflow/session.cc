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

const std::unordered_map<std::string_view, ItemOperator::Lowering>& item_table() {
  static const auto all = [] {
    std::unordered_map<std::string_view, ItemOperator::Lowering> rows;
    for (const ItemOperators part : {control_operators(), resource_operators(), table_operators(),
                                     complex_operators(), noise_operators()}) {
      for (const ItemOperator& row : part) rows.emplace(row.type, row.lower);
    }
    return rows;
  }();
  return all;
}

Values values_among(const Items& items) {
  Values values;
  for (const Item& item : items) {
    if (item.value) values.push_back(item.value);
  }
  return values;
}

Item constant(Builder& builder, const NodeDef& node, const std::shared_ptr<const void>& owner) {
  const Proto tensor = node.attribute("value").message(attribute_field::tensor);

  const Complex parts = read_tensor(builder, tensor, owner);
  return {.value = parts.real, .imaginary = parts.imaginary, .texts = listed_texts(tensor)};
}

CustomLayer describe(const NodeDef& node) {
  CustomLayer layer;
  for (const auto& [name, given] : node.attributes()) {
    CustomLayer::Attribute& attribute = layer.attributes.emplace_back(CustomLayer::Attribute{name});
    std::visit(
        [&]<class T>(const T& value) {
          if constexpr (std::is_same_v<T, std::string>) {
            attribute.text = value;
          } else if constexpr (std::is_same_v<T, DType>) {
            attribute.text = to_string(value);
          } else if constexpr (std::is_arithmetic_v<T>) {
            attribute.numbers = {static_cast<double>(value)};
          } else {
            attribute.numbers.assign(value.begin(), value.end());
          }
        },
        given);
  }
  return layer;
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
           apply_custom(*custom, describe(node), builder(), tensors(inputs), 1)) {
        results.push_back({result});
      }
      return results;
    });
  }
  // These see to refused inputs themselves, as most of their results need only some inputs.
  if (const auto found = item_table().find(plain_op(node)); found != item_table().end()) {
    return guarded(node, {}, [&] { return found->second(*this, node, inputs); });
  }
  if (node.op == "Const")
    return guarded(node, {}, [&] { return Items{constant(builder(), node, model_.owner)}; });
  if (library_.has(node.op)) return guarded(node, {}, [&] { return call(node.op, inputs); });
  if (!has_operator(node.op)) return lower_unknown(node, inputs);
  if (const std::optional<Item> result = lower_on_noise(*this, node, inputs)) return {*result};

  return guarded(node, inputs, [&] {
    const auto is_complex = [](const Item& item) { return !!item.imaginary; };
    if (std::any_of(inputs.begin(), inputs.end(), is_complex) ||
        (node.op == "Cast" && !find_dtype(node.attribute("DstT").integer(attribute_field::type)))) {
      return lower_on_complex(*this, node, inputs);
    }
    Items results;
    for (const Value result : lower_operator(node.op, node.attributes(), tensors(inputs))) {
      results.push_back({result});
    }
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
  return io::open_side_file(model_.path,
                            fmt::format("assets/{}", path.substr(path.rfind('/') + 1)));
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

std::vector<std::string> node_types() {
  std::set<std::string> types{"Const", "Placeholder", "Exit"};
  for (std::string& type : operator_types()) types.insert(std::move(type));
  for (const auto& [type, lower] : item_table()) types.emplace(type);
  return {types.begin(), types.end()};
}

}  // namespace forerun::import::tensorflow
