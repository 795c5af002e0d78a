#include "import/common/operator_table.h"

#include "graph/control_flow.h"

namespace forerun::import {
namespace {

bool must_be_constant(Needs needs, size_t operand) {
  return operand < 8 && (needs & constant(static_cast<int>(operand))) != 0;
}

}  // namespace

bool is_met(Needs needs, const Values& operands) {
  for (size_t index = 0; index < operands.size(); ++index) {
    const Value operand = operands[index];
    if (!operand || operand.is_constant()) continue;
    if (must_be_constant(needs, index) || ((needs & ranks) != 0 && !operand.has_rank()) ||
        ((needs & shapes) != 0 && !operand.type().is_static())) {
      return false;
    }
  }
  return true;
}

Values lower_on_binding(Needs needs, const Values& operands, const std::vector<DType>& dtypes,
                        std::function<Values(const Values&)> lower) {
  // Each operand is in one of the two lists, at its own index.
  const size_t count = operands.size();
  Values tensors(count), parameters(count);
  for (size_t index = 0; index < count; ++index) {
    (must_be_constant(needs, index) ? parameters : tensors)[index] = operands[index];
  }
  Types types;
  for (const DType dtype : dtypes) types.push_back({dtype});
  if ((needs & keeps_rank) != 0 && operands[0].has_rank()) {
    types[0].shape = Shape::filled(operands[0].rank(), Shape::free);
  }
  const auto expand = [lower = std::move(lower), count](const Values& both) {
    Values merged;
    for (size_t index = 0; index < count; ++index) {
      merged.push_back(both[index] ? both[index] : both[count + index]);
    }
    return lower(merged);
  };
  return defer(tensors, parameters, types, expand,
               (needs & shapes) != 0 ? op::Deferred::shapes : op::Deferred::ranks);
}

}  // namespace forerun::import
