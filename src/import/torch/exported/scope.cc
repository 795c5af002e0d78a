#include "import/torch/exported/scope.h"

#include <algorithm>
#include <cmath>

#include "import/torch/control.h"
#include "import/torch/exported/weights.h"
#include "import/torch/program.h"

namespace forerun::import::torch {
namespace {

// Python's operators on sizes, where the table has another name for them.
constexpr std::pair<std::string_view, std::string_view> size_operators[] = {
    {"mod", "remainder"},     {"truediv", "div"},       {"and_", "__and__"},
    {"or_", "__or__"},        {"trunc", "Int"},         {"sym_int", "Int"},
    {"sym_float", "Float"},   {"sym_not", "__not__"},   {"sym_max", "prim::max"},
    {"sym_min", "prim::min"}, {"sym_sqrt", "sqrt"},     {"_sym_sqrt", "sqrt"},
    {"pos", "item"},          {"sym_sum", "sum"},       {"getitem", "__getitem__"},
    {"lshift", "__lshift__"}, {"rshift", "__rshift__"},
};

// "torch.ops.aten.add.Tensor" gives "add", and "torch.ops.torchvision.nms.default"
// "torchvision::nms".
std::string operator_name(const std::string& target) {
  constexpr std::string_view prefix = "torch.ops.";
  if (!target.starts_with(prefix)) {
    std::string name = target.substr(target.rfind('.') + 1);
    for (const auto& [python, ours] : size_operators) {
      if (name == python) return std::string(ours);
    }
    return name;
  }
  const std::string rest = target.substr(prefix.size());
  const size_t dot = rest.find('.');
  const std::string name = rest.substr(dot + 1, rest.find('.', dot + 1) - dot - 1);
  return rest.starts_with("aten.") ? name : rest.substr(0, dot) + "::" + name;
}

Item real_of(const Item& number) {
  if (!number.is(Item::text)) return Item::of_real(number.as_real());
  const std::string& word = number.as_text();
  if (word != "Infinity" && word != "-Infinity" && word != "NaN") number.expected("a number");
  return Item::of_real(word == "NaN" ? NAN : word == "Infinity" ? INFINITY : -INFINITY);
}

}  // namespace

const std::string& tag_of(const Item& choice) {
  const Items& keys = choice.as_compound().keys;
  if (keys.size() != 1) choice.expected("an object with one entry");
  return keys[0].as_text();
}

std::string referred_name(const Item& argument) {
  const std::string& tag = tag_of(argument);
  if (tag == "as_tensor") return argument.at(0).at("name").as_text();
  if (tag != "as_sym_int" && tag != "as_sym_bool" && tag != "as_sym_float") return "";
  return tag_of(argument.at(0)) == "as_name" ? argument.at(0).at(0).as_text() : "";
}

Items Scope::run(const Item& graph, const Items& inputs) {
  check_depth(depth_);
  types_ = graph.at("tensor_values");
  const Items& declared = graph.at("inputs").items();
  if (declared.size() != inputs.size()) {
    invalid("a graph has {} inputs, and is given {}", declared.size(), inputs.size());
  }
  for (size_t index = 0; index < inputs.size(); ++index) {
    items_[referred_name(declared[index])] = inputs[index];
  }
  for (const Item& node : graph.at("nodes").items()) run_node(node);
  Items outputs;
  for (const Item& output : graph.at("outputs").items()) outputs.push_back(evaluate(output, 0));
  return outputs;
}

Item Scope::find(const Item& reference) {
  const auto found = items_.find(reference.as_text());
  if (found == items_.end()) invalid(R"(nothing defines the value "{}")", reference);
  return found->second;
}

Item Scope::evaluate(const Item& argument, int depth) {
  check_depth(depth);
  Heap& heap = trace_.heap;
  heap.spend(1);
  const std::string& tag = tag_of(argument);
  const Item& content = argument.at(0);
  if (tag == "as_none" || tag == "as_layout") return Item(Item::none);
  // Of the formats, only "preserve" matters. It is 4 here, and 1 in TorchScript.
  if (tag == "as_memory_format") return Item::of_integer(content.as_integer() == 4 ? 1 : 0);
  if (tag == "as_name") return find(content);
  if (tag == "as_tensor") return find(content.at("name"));
  if (tag == "as_int" || tag == "as_bool" || tag == "as_string" || tag == "as_ints" ||
      tag == "as_bools" || tag == "as_strings" || tag == "as_int_lists") {
    return content;
  }
  if (tag == "as_float") return real_of(content);
  if (tag == "as_device") return heap.text("cpu");
  if (tag == "as_graph") return content.at("graph");
  if (tag == "as_scalar_type") return Item::of_integer(scalar_code(content.as_integer()));
  if (!tag.starts_with("as_sym_") && !tag.starts_with("as_optional_tensor") &&
      tag != "as_tensors" && tag != "as_floats") {
    unsupported("an argument of the kind {} is not supported", tag);
  }
  if (!content.is(Item::list)) return evaluate(content, depth + 1);
  Items items;
  for (const Item& part : content.items()) {
    items.push_back(tag == "as_tensors"  ? find(part.at("name"))
                    : tag == "as_floats" ? real_of(part)
                                         : evaluate(part, depth + 1));
  }
  return heap.list(std::move(items));
}

void Scope::define_name(const std::string& name, const Item& item) {
  items_[name] = depth_ == 0 ? offer(trace_, name, item) : item;
}

void Scope::define(const Item& argument, const Item& item, int depth) {
  check_depth(depth);
  const Item& content = argument.at(0);
  if (tag_of(argument) == "as_name") return define_name(content.as_text(), item);
  if (!content.is(Item::list)) {
    if (const std::string name = referred_name(argument); !name.empty()) define_name(name, item);
    return;
  }
  for (size_t index = 0; index < content.items().size(); ++index) {
    const Item part = item.is(Item::unknown) ? item : item.at(index);
    if (tag_of(argument) == "as_tensors") {
      define_name(content.at(index).at("name").as_text(), part);
    } else {
      define(content.at(index), part, depth + 1);
    }
  }
}

// Where other extents are free, only the file knows what a -1 stands for.
void Scope::state_inferred_extent(Invocation& reshape, const Items& outputs) {
  if (reshape.arguments.size() != 2 || !reshape.arguments[1].item.is(Item::list) || outputs.empty())
    return;
  Items sizes = reshape.arguments[1].item.items();
  const auto inferred = std::ranges::find_if(
      sizes, [](const Item& size) { return size.is_same(Item::of_integer(-1)); });
  if (inferred == sizes.end() || std::ranges::all_of(sizes, &Item::is_literal_number)) return;
  const Item stated = types_.at(referred_name(outputs[0])).at("sizes").at(inferred - sizes.begin());
  if (tag_of(stated) != "as_int") return;
  *inferred = stated.at(0);
  reshape.arguments[1].item = trace_.heap.list(sizes);
}

void Scope::run_node(const Item& node) {
  const Items& outputs = node.at("outputs").items();
  Invocation invocation{operator_name(node.at("target").as_text()),
                        outputs.empty() ? "" : referred_name(outputs[0]),
                        {},
                        outputs.size()};
  if (node.find("name").is(Item::text)) invocation.layer = node.find("name").as_text();
  for (const Item& input : node.at("inputs").items()) {
    constexpr int64_t keyword = 2;
    const std::string& name = input.at("name").as_text();
    Item item;
    try {
      item = evaluate(input.at("arg"), 0);
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::unsupported) throw;
      item = trace_.refusal(error.within(to_string(Layer{invocation.layer, invocation.name})));
    }
    invocation.arguments.push_back(
        {item, name, input.find("kind").is_same(Item::of_integer(keyword))});
  }

  if (invocation.name == "view" || invocation.name == "reshape")
    state_inferred_extent(invocation, outputs);

  constexpr std::string_view higher_order = "higher_order::";
  Item result;
  if (invocation.name.starts_with(higher_order)) {
    result = run_higher_order(invocation.name.substr(higher_order.size()), invocation.arguments);
  }
  const bool is_spread = result.is_given() ? outputs.size() != 1 || !outputs[0].at(0).is(Item::list)
                                           : outputs.size() != 1;
  if (!result.is_given()) result = invoke(trace_, invocation);
  for (size_t index = 0; index < outputs.size(); ++index) {
    define(outputs[index], is_spread && !result.is(Item::unknown) ? result.at(index) : result, 0);
  }
}

Item Scope::run_inner(const Item& graph, const Items& inputs) {
  return trace_.heap.list(Scope(trace_, depth_ + 1).run(graph, inputs));
}

// Gives a list, or nothing for an operator that is not known.
Item Scope::run_higher_order(const std::string& name, const std::vector<Argument>& arguments) {
  Heap& heap = trace_.heap;
  Items items;
  for (const Argument& argument : arguments) items.push_back(argument.item);
  const Item given = heap.list(items);
  const auto truth = [&](const Item& item) {
    return trace_.settle(invoke(trace_, {"Bool", name, {{item}}}));
  };
  const Item result = heap.list({Item()});
  const auto give = [&](const Item& item) { heap.change(result.as_compound()).items[0] = item; };

  if (name == "wrap_with_set_grad_enabled" || name == "wrap_with_autocast") {
    // Autocast is (device, type, enabled, cache). Running in full precision is within its rounding.
    const size_t graph = name == "wrap_with_autocast" ? 4 : 1;
    const Item body = given.at(graph);
    return run_inner(body, {items.begin() + static_cast<ptrdiff_t>(graph) + 1, items.end()});
  }
  if (name == "cond") {
    const Item holds = truth(given.at(0));
    const auto take = [&](bool side) {
      give(run_inner(given.at(side ? 1 : 2), given.at(3).items()));
    };
    if (holds.is_literal_number()) {
      take(holds.as_real() != 0);
      return result.at(0);
    }
    branch(
        trace_, holds, [&] { take(true); }, [&] { take(false); }, OnDivergence::refuse);
    return result.at(0);
  }
  if (name != "while_loop") return {};
  // (condition, body, variables, other operands)
  give(given.at(2));
  const auto step = [&](size_t graph) {
    Items operands = result.at(0).items();
    std::ranges::copy(given.at(3).items(), std::back_inserter(operands));
    return run_inner(given.at(graph), operands);
  };
  loop(
      trace_, [&] { return truth(step(0).at(0)); }, [&] { give(step(1)); });
  return result.at(0);
}

}  // namespace forerun::import::torch
