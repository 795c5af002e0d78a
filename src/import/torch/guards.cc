#include "import/torch/guards.h"

#include "graph/arithmetic.h"

namespace forerun::import::torch {

void Guards::add_input(Value input, const Tensor& example) {
  inputs_.push_back(input);
  shadows_[input.id()] =
      example.allocated() ? shadow_.constant(example) : shadow_.input(Type::of(example));
  examples_tell_more_ = examples_tell_more_ || example.allocated() || !input.type().is_static();
}

Value Guards::shadow_of(Value value) {
  for (Values pending{value}; !pending.empty();) {
    const Value next = pending.back();
    const Node* node = next.producer();
    if (shadows_.contains(next.id())) {
      pending.pop_back();
    } else if (node == nullptr) {
      shadows_[next.id()] = next.is_constant() ? shadow_.constant(next.tensor()) : Value();
    } else {
      Values operands;
      bool is_known = true;
      for (size_t index = 0; index < node->inputs.size(); ++index) {
        const Value operand = next.operand(index);
        const auto found = shadows_.find(operand.id());
        if (operand && found == shadows_.end()) pending.push_back(operand);
        operands.push_back(found != shadows_.end() ? found->second : Value());
        is_known = is_known && (!operand || operands.back());
      }
      if (pending.back() != next) continue;
      const Values results =
          is_known ? shadow_.add(node->op, operands, node->bodies) : Values(node->outputs.size());
      for (size_t index = 0; index < node->outputs.size(); ++index) {
        shadows_[node->outputs[index]] = results[index];
      }
    }
  }
  return shadows_.at(value.id());
}

std::optional<Tensor> Guards::foresee(Value value) {
  if (!value.is_constant() && examples_tell_more_) value = shadow_of(value);
  return value.is_constant() ? std::optional(value.tensor()) : std::nullopt;
}

Value Guards::settle(Value value) {
  const std::optional<Tensor> example = value.is_constant() ? std::nullopt : foresee(value);
  if (!example) return value;
  const Value settled = builder_.constant(*example);
  conditions_.push_back(reduce_all(Reduction::min, equal(value, settled)));
  return settled;
}

}  // namespace forerun::import::torch
