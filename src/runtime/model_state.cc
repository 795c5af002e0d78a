// Reading, setting and copying the state of a model.

#include <algorithm>

#include "core/fail.h"
#include "forerun/model.h"
#include "runtime/conform.h"
#include "runtime/loaded_model.h"

namespace forerun {
namespace {

// What the last run that has ended left. It does not wait for one that is under way.
std::vector<Tensor> snapshot(ModelState& state) {
  const std::lock_guard commit(state.commit);
  return state.tensors;
}

// Replaces the tensors for which `changes` has one that is allocated.
void replace(ModelState& state, std::vector<Tensor> changes) {
  const std::lock_guard turn(state.turn);
  const std::lock_guard commit(state.commit);
  for (size_t i = 0; i < changes.size(); ++i) {
    if (changes[i].allocated()) std::swap(state.tensors[i], changes[i]);
  }
}

}  // namespace

bool Model::has_state() const { return !loaded_->variables.empty(); }
bool Model::state_is_doubtful() const { return loaded_->state_is_doubtful; }

std::vector<NamedTensor> Model::state() const {
  std::vector<NamedTensor> named;
  for (const Tensor& tensor : snapshot(*state_)) {
    named.push_back({loaded_->variables[named.size()].name, tensor.clone()});
  }
  return named;
}

void Model::set_state(const std::vector<NamedTensor>& tensors) const {
  const std::vector<Variable>& variables = loaded_->variables;
  std::vector<Tensor> changes(variables.size());
  for (const auto& [name, tensor] : tensors) {
    const size_t index = std::ranges::find(variables, name, &Variable::name) - variables.begin();
    if (index == variables.size()) {
      misuse(R"({}: there is no state "{}"; the model's state is {})", loaded_->name, name,
             quoted_names(variables));
    }
    const Type& type = variables[index].type;
    if (!tensor.allocated() || tensor.dtype() != type.dtype ||
        (type.shape && !type.shape->admits(tensor.shape()))) {
      misuse(R"({}: state "{}" is {}, expected {})", loaded_->name, name,
             tensor.allocated() ? to_string(Type::of(tensor)) : "not allocated", type);
    }
    changes[index] = tensor.clone().contiguous();
  }
  replace(*state_, std::move(changes));
}

void Model::reset_state() const {
  if (has_state()) replace(*state_, loaded_->initial_state()->tensors);
}

Model Model::clone() const {
  auto copy = std::make_shared<ModelState>();
  copy->tensors = snapshot(*state_);
  return {loaded_, entry_, std::move(copy)};
}

}  // namespace forerun
