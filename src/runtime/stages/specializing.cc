#include "runtime/stages/specializing.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <mutex>

#include "backends/cpu/backend.h"
#include "core/budget.h"
#include "graph/rewrite.h"
#include "passes/costly_constants.h"
#include "passes/pipeline.h"
#include "platform/fork.h"

namespace forerun {
namespace {

constexpr size_t most_variants = 8;
constexpr size_t most_remembered = 64;

struct Variant {
  Types types;
  Graph guards;
  std::unique_ptr<Stage> executable;
};

bool same_kind(const Type& type, const Tensor& tensor) {
  return type.dtype == tensor.dtype() && type.shape->rank() == tensor.rank();
}

bool fits(const Variant& variant, std::span<const Tensor> examples) {
  Builder builder(cpu::evaluate);
  Values inputs;
  for (size_t index = 0; index < examples.size(); ++index) {
    const Tensor& example = examples[index];
    const Type& type = variant.types[index];
    if (!same_kind(type, example) || !type.shape->admits(example.shape())) return false;
    inputs.push_back(example.allocated() ? builder.constant(example)
                                         : builder.input(Type::of(example)));
  }
  try {
    const Values verdicts = inline_graph(builder, variant.guards, inputs);
    return std::ranges::all_of(verdicts, [](Value holds) { return holds.number() == 1.0; });
  } catch (const Error&) {
    return false;  // A guard may rest on a reshape that these shapes do not allow.
  }
}

class Specializing final : public Stage {
 public:
  Specializing(std::shared_ptr<const import::Specializer> specializer, Devices& devices)
      : specializer_(std::move(specializer)), devices_(devices) {}

  void run(Inputs inputs, Results results, Run& run) const override {
    variant_for(inputs)->executable->run(inputs, results, run);
  }

 private:
  struct Choice {
    std::vector<Tensor> examples;
    std::shared_ptr<const Variant> variant;
  };

  std::shared_ptr<const Variant> variant_for(Inputs inputs) const {
    const auto same = [](const Input& input, const Tensor& example) {
      const Tensor& tensor = *input.tensor;
      return tensor.dtype() == example.dtype() && tensor.shape() == example.shape() &&
             (!example.allocated() ||
              std::memcmp(tensor.data(), example.data(), example.byte_count()) == 0);
    };
    if (const std::lock_guard lock(mutex_); !choices_.empty()) {
      const auto known = std::ranges::find_if(choices_, [&](const Choice& choice) {
        return std::ranges::equal(inputs, choice.examples, same);
      });
      if (known != choices_.end()) return known->variant;
    }

    const std::lock_guard turn(turn_);
    std::vector<Tensor> examples;
    for (size_t index = 0; index < inputs.size(); ++index) {
      const Tensor& tensor = *inputs[index].tensor;
      examples.push_back(specializer_->inputs[index].by_value
                             ? tensor.clone()
                             : Tensor::describe(tensor.dtype(), tensor.shape()));
    }
    const auto found = std::ranges::find_if(
        variants_, [&](const auto& variant) { return fits(*variant, examples); });
    const std::shared_ptr<const Variant> variant =
        found != variants_.end() ? *found : add(examples);
    const std::lock_guard lock(mutex_);
    if (choices_.size() == most_remembered) choices_.pop_back();
    choices_.push_front({std::move(examples), variant});
    return variant;
  }

  std::shared_ptr<const Variant> add(std::span<const Tensor> examples) const {
    Types exact;
    for (const Tensor& example : examples) exact.push_back(Type::of(example));
    Types loose = exact;
    for (const auto& variant : variants_) {
      if (!std::ranges::equal(variant->types, examples, same_kind)) continue;
      std::ranges::transform(loose, variant->types, loose.begin(), Type::covering);
    }

    std::shared_ptr<const Variant> variant;
    try {
      variant = make(examples, loose);
    } catch (const Error&) {
      if (loose == exact) throw;
      variant = make(examples, exact);
    }
    const std::lock_guard lock(mutex_);
    if (variants_.size() == most_variants) {
      std::erase_if(choices_, [&](const Choice& choice) { return choice.variant == variants_[0]; });
      variants_.pop_front();
    }
    return variants_.emplace_back(std::move(variant));
  }

  std::shared_ptr<const Variant> make(std::span<const Tensor> examples, const Types& types) const {
    Budget budget;
    budget.earn_for_file(specializer_->file_size);
    const Evaluator evaluator(cpu::evaluate, &budget);
    auto [graph, guards] = specializer_->translate(examples, types, evaluator);
    graph =
        passes::optimize(passes::postpone_costly_constants(std::move(graph), evaluator), evaluator);
    return std::make_shared<const Variant>(
        Variant{types, std::move(guards),
                make_executable(devices_.prepare(std::move(graph), evaluator), devices_)});
  }

  const std::shared_ptr<const import::Specializer> specializer_;
  Devices& devices_;
  mutable ForkSafeMutex turn_{ForkSafeMutex::Policy::abandoned};  // Held to find or make a variant.
  mutable ForkSafeMutex mutex_;  // Held too while either list changes.
  mutable std::deque<std::shared_ptr<const Variant>> variants_;  // The oldest comes first.
  mutable std::deque<Choice> choices_;                           // The newest comes first.
};

}  // namespace

std::unique_ptr<Stage> make_specializing(std::shared_ptr<const import::Specializer> specializer,
                                         Devices& devices) {
  return std::make_unique<Specializing>(std::move(specializer), devices);
}

}  // namespace forerun
