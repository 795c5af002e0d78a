// Expressions and calls.
#include "import/torch/script/interpreter.h"

#include <algorithm>

#include "import/common/attributes.h"
#include "import/torch/pickle.h"
#include "import/torch/program.h"

namespace forerun::import::torch {
namespace {

// Python's built-in functions, and the operators that they are.
constexpr std::pair<std::string_view, std::string_view> conversions[] = {
    {"int", "Int"},     {"float", "Float"}, {"bool", "Bool"},
    {"number", "item"}, {"str", "str"},     {"print", "warn"},
};

const std::string_view* conversion_to(std::string_view name) {
  for (const auto& [function, op] : conversions) {
    if (function == name) return &op;
  }
  return nullptr;
}

}  // namespace

Interpreter::Interpreter(Trace& trace, Archive& archive)
    : trace_(trace), heap_(trace.heap), code_(archive, trace.heap) {
  const char* version = archive.contains(".data/version") ? ".data/version" : "version";
  trace.version = parse_integer(trimmed(archive.text(version))).value_or(INT64_MAX);
  const auto restore = [&](const Item& object, const Item& state) { this->restore(object, state); };
  constants_ = read_pickle(trace, archive, "constants", restore);
  module_ = read_pickle(trace, archive, "data", restore);
  if (!module_.is(Item::object)) module_.expected("a module");
  name_modules(module_, "", 0);
}

// The classes that PyTorch has in C++ keep their state as their items, for its operators to read.
void Interpreter::restore(const Item& object, const Item& state) {
  if (const Routine* method = find_method(object, "__setstate__")) {
    call(*method, {{object}, {state}});
  } else {
    heap_.spend(state.items().size());
    static_cast<Content&>(object.as_compound()) = state.as_compound();
  }
}

void Interpreter::name_modules(const Item& object, const std::string& path, int depth) {
  check_depth(depth);
  heap_.spend(path.size() / 16);
  const Compound& compound = object.as_compound();
  if (!paths_.emplace(&compound, path).second) return;
  for (size_t index = 0; index < compound.keys.size(); ++index) {
    if (!compound.items[index].is(Item::object)) continue;
    name_modules(compound.items[index],
                 path + (path.empty() ? "" : ".") + compound.keys[index].as_text(), depth + 1);
  }
}

const Routine* Interpreter::find_method(const Item& object, const std::string& name) {
  return code_.find_routine(std::string(object.as_compound().type) + '.' + name);
}

Item Interpreter::known(const Item& item) {
  const bool is_opaque = item.is_compound() && item.as_compound().opaque;
  return is_opaque ? Item::of_unknown(item.as_compound().opaque) : item;
}

Item Interpreter::evaluate(const Expression& expression) {
  const Level level(depth_);
  heap_.spend(1);
  const std::vector<Expression>& operands = expression.operands;
  switch (expression.kind) {
    case Expression::literal: return expression.constant;
    case Expression::variable: return known(frames_.back()->items[expression.slot]);
    case Expression::global: return global(expression.text);
    case Expression::attribute: return attribute(evaluate(operands[0]), expression.text);
    case Expression::subscript:
      if (operands.size() != 2) invalid("a subscript has {} indices", operands.size() - 1);
      return apply_operator("__getitem__", {{evaluate(operands[0])}, {evaluate(operands[1])}});
    case Expression::call: return known(evaluate_call(expression));
    default: break;
  }
  const bool is_dict = expression.kind == Expression::dict;
  Items items, keys;
  for (size_t index = 0; index < operands.size(); ++index) {
    (is_dict && index % 2 == 0 ? keys : items).push_back(evaluate(operands[index]));
  }
  return heap_.compound(is_dict ? Item::dict : Item::list, std::move(items), std::move(keys));
}

Item Interpreter::global(const std::string& name) {
  constexpr std::string_view constant = "CONSTANTS.c";
  if (name.starts_with(constant)) {
    return constants_.at(parse_integer(name.substr(constant.size())).value_or(-1));
  }
  const size_t dot = name.rfind('.');
  const Code::Class* type = code_.find_class(name.substr(0, dot));
  if (type != nullptr && type->base.starts_with("(Enum")) {
    const std::optional<Declaration> member = code_.find_member(*type, name.substr(dot + 1));
    if (member && member->fallback) return evaluate(*member->fallback);
  }
  return heap_.text(name, Item::name);
}

Item Interpreter::attribute(const Item& object, const std::string& name) {
  if (object.is(Item::unknown)) return Item::of_unknown(object.value(), nullptr, true);
  // A member of an enumeration is its value.
  if (!object.is_compound() && name == "value") return object;
  heap_.spend(object.items().size() / 16);
  return known(object.at(name));
}

// The calls that take a type, which must not be evaluated.
std::optional<Item> Interpreter::evaluate_typed(const std::string& name, const Expression& call) {
  if (name == "uninitialized") return Item();
  if (call.operands.size() != 3) return std::nullopt;
  if (name == "isinstance") return is_instance(evaluate(call.operands[1]), call.operands[2]);
  if (name != "annotate" && name != "unchecked_cast") return std::nullopt;
  const Item item = evaluate(call.operands[2]);
  const std::string_view* conversion = conversion_to(call.operands[1].text);
  const bool converts = name == "annotate" && conversion != nullptr && item.is(Item::tensor);
  return converts ? apply_operator(std::string(*conversion), {{item}}) : item;
}

Item Interpreter::is_instance(const Item& item, const Expression& type) {
  if (item.is(Item::unknown)) return item;
  const std::string& head = type.head();
  const auto holds = [&](const Item& part, const Expression& option) {
    const Item verdict = is_instance(part, option);
    return verdict.is(Item::unknown) || verdict.as_integer() != 0;
  };
  if (type.kind == Expression::list || head == "Union" || head == "Optional") {
    const auto fits = [&](const Expression& option) { return holds(item, option); };
    return Item::of_flag((head == "Optional" && item.is(Item::none)) ||
                         std::ranges::any_of(type.operands, fits));
  }
  if (item.is(Item::list) && head == "List" && type.operands.size() == 2 && !item.items().empty()) {
    return is_instance(item.at(0), type.operands[1]);
  }
  if (item.is_number()) {
    const DType dtype = item.number_type();
    return Item::of_flag(head == (is_float(dtype) ? "float" : is_integer(dtype) ? "int" : "bool"));
  }
  const bool is_sequence = head == "List" || head == "list" || head == "Tuple" || head == "tuple";
  return Item::of_flag((item.is_compound() && item.as_compound().type == head && !head.empty()) ||
                       (item.is(Item::list) && is_sequence) ||
                       (item.is(Item::dict) && (head == "Dict" || head == "dict")) ||
                       ((item.is(Item::tensor) || item.is(Item::complex)) && head == "Tensor") ||
                       (item.is(Item::text) && head == "str") ||
                       (item.is(Item::none) && head.starts_with("None")));
}

Item Interpreter::evaluate_call(const Expression& expression) {
  const Expression& callee = expression.operands[0];
  // A variable may have the name of a built-in function.
  if (callee.kind != Expression::attribute) {
    if (const std::optional<Item> result = evaluate_typed(callee.text, expression)) return *result;
  }
  const bool is_method = callee.kind == Expression::attribute;
  const Item subject = evaluate(is_method ? callee.operands[0] : callee);
  std::vector<Argument> arguments;
  for (const Expression& operand : std::span(expression.operands).subspan(1)) {
    arguments.push_back({evaluate(operand), operand.keyword, !operand.keyword.empty()});
  }
  if (is_method) return call_method(subject, callee.text, std::move(arguments));
  return call_global(subject.is(Item::name) ? subject.as_text() : callee.text,
                     std::move(arguments));
}

Item Interpreter::call_global(const std::string& name, std::vector<Argument> arguments) {
  if (name == "ops.prim.RaiseException") {
    throw Raised{arguments.empty() ? "" : to_string(arguments[0].item)};
  }
  if (name.starts_with("torch.")) return apply_operator(name.substr(6), std::move(arguments));
  if (name.starts_with("ops.aten.")) return apply_operator(name.substr(9), std::move(arguments));
  if (const size_t dot = name.rfind('.'); name.starts_with("ops.") && dot > 4) {
    return apply_operator(name.substr(4, dot - 4) + "::" + name.substr(dot + 1),
                          std::move(arguments));
  }
  if (const std::string_view* conversion = conversion_to(name)) {
    return apply_operator(std::string(*conversion), std::move(arguments));
  }
  if (name == "getattr" && arguments.size() == 2) {
    return attribute(arguments[0].item, arguments[1].item.as_text());
  }
  if (name == "fork" && !arguments.empty()) {
    const Level level(depth_);
    return call_global(arguments[0].item.as_text(), {arguments.begin() + 1, arguments.end()});
  }
  if (const Routine* routine = code_.find_routine(name)) return call(*routine, arguments);

  const bool is_new = name.ends_with(".__new__");
  const std::string type_name = is_new ? name.substr(0, name.rfind('.')) : name;
  const Code::Class* type = code_.find_class(type_name);
  if (type == nullptr) invalid("the function {} is not defined", name);
  const Item made = heap_.compound(is_new ? Item::object : Item::list);
  Compound& compound = made.as_compound();
  compound.type = heap_.text(type_name).as_text();
  if (is_new) return made;
  const std::vector<Declaration> fields = code_.members(*type);
  if (fields.size() != arguments.size()) invalid("{} has {} fields", name, fields.size());
  for (size_t index = 0; index < fields.size(); ++index) {
    compound.keys.push_back(heap_.text(fields[index].name));
    compound.items.push_back(arguments[index].item);
  }
  return made;
}

Item Interpreter::call_method(const Item& object, const std::string& name,
                              std::vector<Argument> arguments) {
  arguments.insert(arguments.begin(), {object});
  if (object.is(Item::unknown)) return trace_.unknown({object.value()}, nullptr, true);
  const Routine* method = object.is(Item::object) ? find_method(object, name) : nullptr;
  if (method == nullptr) return apply_operator(name, std::move(arguments));

  const auto found = paths_.find(&object.as_compound());
  std::string outer = path_;
  if (found != paths_.end()) path_ = found->second;
  const OnExit leave([&] { path_.swap(outer); });
  const Item result = call(*method, arguments);
  if (path_ != outer && !offer(trace_, path_, result).is_same(result)) {
    unsupported(R"(TorchScript cannot be fed at "{}"; save the part after it as a module)", path_);
  }
  return result;
}

Item Interpreter::apply_operator(const std::string& name, std::vector<Argument> arguments) {
  const Invocation invocation{name, path_.empty() ? name : path_, std::move(arguments),
                              result_count_};
  const auto is_input = [](const Argument& argument) {
    return argument.item.is(Item::unknown) && argument.item.value().producer() == nullptr;
  };
  if (std::ranges::any_of(invocation.arguments, is_input)) uses_of_inputs_.push_back(invocation);
  const Item result = invoke(trace_, invocation);

  // `x.unsqueeze_(0)` gives a view, which every variable that holds x now holds instead.
  if (name.ends_with('_') && !name.ends_with("__") && !invocation.arguments.empty()) {
    const Item& self = invocation.arguments[0].item;
    if (!self.is(Item::tensor) || !result.is(Item::tensor) || result.is_same(self))
      return known(result);
    for (Compound* frame : frames_) {
      heap_.spend(frame->items.size() / 16);
      const auto holds_it = [&](const Item& item) { return item.is_same(self); };
      std::ranges::replace_if(heap_.change(*frame).items, holds_it, result);
    }
  }
  return known(result);
}

}  // namespace forerun::import::torch
