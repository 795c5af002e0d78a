#include "passes/repeats.h"

namespace forerun::passes {

Values Repeats::literals(Values operands, size_t most_bytes) {
  for (Value& value : operands) {
    if (!value || value.dtype() == DType::string) continue;
    const Tensor& tensor = value.info().literal;
    if (!tensor.allocated() || tensor.byte_count() > most_bytes) continue;
    const std::string_view bytes(static_cast<const char*>(tensor.data()), tensor.byte_count());
    value = literals_[to_string(value.type())].try_emplace(bytes, value).first->second;
  }
  return operands;
}

Values Repeats::node(const Site& site, const Values& operands) {
  std::vector<ValueId> ids;
  for (const Value operand : operands) ids.push_back(operand.id());
  Values& results = nodes_[{identity_of(site.node.op), ids}];
  if (results.empty()) results = site.copy(operands);
  return results;
}

}  // namespace forerun::passes
