#include "import/common/refusals.h"

#include <algorithm>
#include <map>
#include <utility>

#include "graph/ops/control.h"
#include "import/common/attributes.h"

namespace forerun::import {
namespace {

// What the refused layers read of the others, if they are only the last few of the model.
Values before_tail(Builder& builder, const std::vector<ValueId>& needed) {
  constexpr size_t most_tensors = 4;
  Values edge;
  size_t refused = 0, computed = 0;
  for (const ValueId id : needed) {
    const Value value(builder, id);
    if (value.producer() == nullptr || value.is_constant()) continue;
    if (value.op<op::Refused>() == nullptr) {
      ++computed;
      continue;
    }
    ++refused;
    for (size_t index = 0; index < value.producer()->inputs.size(); ++index) {
      const Value operand = value.operand(index);
      if (!operand || operand.producer() == nullptr || operand.is_constant() ||
          operand.op<op::Refused>() != nullptr || std::ranges::count(edge, operand) != 0) {
        continue;
      }
      if (edge.size() == most_tensors) return {};
      edge.push_back(operand);
    }
  }
  return refused < computed ? edge : Values();
}

}  // namespace

void report_refusals(Builder& builder, const std::vector<ValueId>& needed, std::string_view advice,
                     FunctionRef<std::vector<std::string>(const Values&)> names_of) {
  constexpr size_t most_causes = 32;
  std::map<std::string, std::vector<const Layer*>> unknown;
  std::vector<std::string> clauses;
  const Node* previous = nullptr;
  for (const ValueId id : needed) {
    const Node* node = Value(builder, id).producer();
    const op::Refused* refused = node != nullptr ? node->op.as<op::Refused>() : nullptr;
    if (refused == nullptr || std::exchange(previous, node) == node) continue;
    if (refused->unknown_kind) unknown[node->layer->kind].push_back(node->layer.get());
    if (!refused->cause) continue;
    if (refused->cause->kind() != Error::Kind::unsupported) throw Error(*refused->cause);
    const std::string_view cause = refused->cause->what();
    if (clauses.size() < most_causes && std::ranges::count(clauses, cause) == 0)
      clauses.emplace_back(cause);
  }
  if (unknown.empty() && clauses.empty()) return;

  std::vector<std::string> kinds;
  kinds.reserve(unknown.size());
  for (const auto& [kind, layers] : unknown) {
    kinds.push_back(fmt::format(R"({} ({}, {} "{}"))", kind, layers.size(),
                                layers.size() == 1 ? "named" : "the first named", layers[0]->name));
  }
  if (!unknown.empty()) {
    clauses.insert(clauses.begin(), fmt::format("unsupported operators: {}", joined(kinds, ", ")));
    if (!advice.empty()) clauses.emplace_back(advice);
  }
  if (const std::vector<std::string> names = names_of(before_tail(builder, needed));
      !names.empty()) {
    clauses.push_back(fmt::format(R"(to run the model up to there, pass --output "{}")",
                                  joined(names, R"(" --output ")")));
  }
  if (!unknown.empty()) {
    clauses.emplace_back("to supply one, pass an extension that defines it (--extension LIB)");
  }
  unsupported("{}", joined(clauses, "; "));
}

}  // namespace forerun::import
