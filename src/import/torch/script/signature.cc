#include "import/torch/script/signature.h"

#include <algorithm>

namespace forerun::import::torch {
namespace {

Parameter& add_part(Parameter& whole, Parameter part, const std::string& key = "") {
  part.name = whole.name + '_' + (key.empty() ? std::to_string(whole.parts.size()) : key);
  part.key = key;
  return whole.parts.emplace_back(std::move(part));
}

void read_type(Code& code, const Expression& type, Parameter& parameter, int depth) {
  constexpr int deepest = 6;
  if (depth > deepest) fail(Error::Kind::limit, "an argument is nested more than {} deep", deepest);
  const std::string& head = type.head();
  const auto parts = std::span(type.operands).subspan(type.operands.empty() ? 0 : 1);
  if (head == "Tensor") {
    parameter.kind = Parameter::tensor;
  } else if (head == "int" || head == "float" || head == "bool") {
    parameter.kind = Parameter::number;
    parameter.dtype = head == "int"     ? DType::int64
                      : head == "float" ? DType::float64
                                        : DType::boolean;
    parameter.shape = Shape();
  } else if ((head == "Optional" || head == "Union") && !parts.empty()) {
    read_type(code, parts[0], parameter, depth + 1);
  } else if (head == "Tuple" || (head == "List" && parts.size() == 1)) {
    parameter.kind = head == "Tuple" ? Parameter::tuple : Parameter::list;
    for (const Expression& part : parts) read_type(code, part, add_part(parameter, {}), depth + 1);
  } else if (head == "Dict" && parts.size() == 2 && parts[1].is_global("Tensor")) {
    parameter.kind = Parameter::dict;
  } else if (const Code::Class* named = code.find_class(head);
             named != nullptr && named->base.starts_with("(NamedTuple")) {
    parameter.kind = Parameter::tuple;
    for (const Declaration& field : code.members(*named)) {
      read_type(code, field.type, add_part(parameter, {}, field.name), depth + 1);
    }
  } else {
    unsupported(
        R"(the argument "{}" is a {}; only tensors and numbers can be fed, so give it a default)",
        parameter.name, head);
  }
}

void add_leaves(Parameter& parameter, std::vector<Parameter*>& leaves) {
  if (parameter.kind == Parameter::tensor || parameter.kind == Parameter::number) {
    leaves.push_back(&parameter);
  }
  for (Parameter& part : parameter.parts) add_leaves(part, leaves);
}

}  // namespace

std::vector<Parameter> read_parameters(Code& code, const Routine& method,
                                       const std::vector<std::string>& fed) {
  std::vector<Parameter> parameters;
  for (size_t index = 1; index < method.parameters.size(); ++index) {
    const Declaration& declared = method.parameters[index];
    Parameter& parameter = parameters.emplace_back(Parameter{.name = declared.name});
    const bool is_nested = declared.type.operands.size() == 2 &&
                           declared.type.operands[1].kind == Expression::subscript;
    const auto names_it = [&](const std::string& name) {
      return name == declared.name || (is_nested && name == declared.name + "_0");
    };
    if (!declared.fallback || std::ranges::any_of(fed, names_it)) {
      read_type(code, declared.type, parameter, 0);
    }
  }
  return parameters;
}

void learn_from(const Item& example, Parameter& parameter, int depth) {
  check_depth(depth);
  if (parameter.kind == Parameter::tensor && example.is(Item::tensor)) {
    parameter.dtype = example.as_view().value.dtype();
    parameter.shape = example.as_view().value.shape();
  }
  if (!example.is_compound() || parameter.kind < Parameter::tuple) return;
  const Compound& compound = example.as_compound();
  for (size_t index = 0; index < compound.items.size(); ++index) {
    if (index == parameter.parts.size()) {
      if (parameter.kind == Parameter::tuple) return;
      const bool is_dict = parameter.kind == Parameter::dict;
      if (is_dict ? !example.is(Item::dict) : !parameter.parts[0].parts.empty()) return;
      add_part(parameter, is_dict ? Parameter{Parameter::tensor} : parameter.parts[0],
               is_dict ? compound.keys[index].as_text() : "");
    }
    learn_from(compound.items[index], parameter.parts[index], depth + 1);
  }
}

std::vector<Parameter*> leaves_of(std::vector<Parameter>& parameters) {
  std::vector<Parameter*> leaves;
  for (Parameter& parameter : parameters) add_leaves(parameter, leaves);
  return leaves;
}

Item make_argument(Trace& trace, const Parameter& parameter, const Value*& next) {
  if (parameter.kind == Parameter::left_out) return {};
  if (parameter.kind < Parameter::tuple) {
    const Value value = *next++;
    if (trace.is_survey) return Item::of_unknown(value);
    return parameter.kind == Parameter::number ? Item::of_number(value) : trace.heap.tensor(value);
  }
  Items items, keys;
  for (const Parameter& part : parameter.parts) {
    items.push_back(make_argument(trace, part, next));
    if (!part.key.empty()) keys.push_back(trace.heap.text(part.key));
  }
  const Item result =
      trace.heap.compound(parameter.kind == Parameter::dict ? Item::dict : Item::list, items, keys);
  result.as_compound().is_open = trace.is_survey && parameter.kind != Parameter::tuple;
  return result;
}

bool flatten_result(Trace& trace, const Item& result, const Expression& type,
                    const std::string& key, std::vector<Program::Output>& outputs, int depth) {
  check_depth(depth);
  trace.heap.spend(1);
  const std::string& head = type.head();
  const std::vector<Expression>& parts = type.operands;
  if (!result.is_given() || result.is(Item::text)) return true;
  if (head == "Optional" && !parts.empty()) {
    return flatten_result(trace, result, parts.back(), key, outputs, depth + 1);
  }
  const bool is_unknown = result.is(Item::unknown);
  if (is_unknown && head != "Tuple" &&
      (head == "List" || head == "Dict" || head.starts_with("__torch__"))) {
    // A refusal is reported in place of all of them.
    if (trace.is_survey) return false;
  }
  if (is_unknown ? head != "Tuple" || parts.empty()
                 : !result.is_compound() || result.is(Item::complex)) {
    outputs.push_back({output_value(trace, result), key});
    return true;
  }
  if (!is_unknown && result.as_compound().opaque) {
    return flatten_result(trace, Item::of_unknown(result.as_compound().opaque), type, key, outputs,
                          depth + 1);
  }
  const size_t count = is_unknown ? parts.size() - 1 : result.items().size();
  for (size_t index = 0; index < count; ++index) {
    const Expression& part_type = head == "Tuple" && index + 1 < parts.size() ? parts[index + 1]
                                  : parts.empty()                             ? Expression()
                                                                              : parts.back();
    const bool has_key = !is_unknown && !result.as_compound().keys.empty();
    if (!flatten_result(trace, is_unknown ? result : result.at(index), part_type,
                        has_key ? to_string(result.as_compound().keys[index]) : "", outputs,
                        depth + 1)) {
      return false;
    }
  }
  return true;
}

}  // namespace forerun::import::torch
