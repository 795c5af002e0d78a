// The ops that the runtime runs itself: branches, loops, random numbers, and ops that have a `run`.

#include <map>

#include "core/fail.h"
#include "core/numbers.h"
#include "core/stack_memory.h"
#include "core/stopwatch.h"
#include "forerun/tensor/create.h"
#include "forerun/tensor/threads.h"
#include "graph/ops/cached_attention.h"
#include "graph/ops/control.h"
#include "graph/ops/random.h"
#include "kernels/movement/tensor_copies.h"
#include "runtime/stage.h"
#include "runtime/stages/decoding.h"

namespace forerun {
namespace {

bool holds(const Tensor& condition) { return to_number(condition) != 0; }

// Adds `rows` to `profile`, with the rows of one step in all iterations summed into one.
void append_merged(Profile& profile, const Profile& rows) {
  std::map<std::pair<std::string, std::string>, size_t> places;
  for (const StepTime& row : rows) {
    const auto [entry, is_new] = places.try_emplace({row.name, row.op}, profile.size());
    if (is_new) {
      profile.push_back(row);
    } else {
      profile[entry->second].ms += row.ms;
      profile[entry->second].flops += row.flops;
    }
  }
}

Tensor draw(const op::Random& random, const Tensor& extents, Run& run) {
  const Shape shape(to_integers(extents));
  if (!shape.is_static()) misuse("random numbers cannot have the shape {}", shape);
  const ThreadLimit limit(run.workers.count());
  const uint64_t seed = run.next_seed(random.seed);
  return random.distribution == op::Random::uniform ? uniform(shape, 0, 1, seed, random.dtype)
                                                    : normal(shape, 0, 1, seed, random.dtype);
}

class Hosted final : public Stage {
 public:
  Hosted(const Graph& graph, const Node& node, Devices& devices)
      : node_{node.op, {}, {}, node.layer} {
    for (const ValueId output : node.outputs) promised_.push_back(graph.type(output));
    for (const auto& body : node.bodies) bodies_.push_back(make_executable(*body, devices));
  }

  void run(Inputs inputs, Results results, Run& run) const override {
    run.check();
    try {
      if (node_.op.is<op::If>()) {
        bodies_[holds(*inputs[0].tensor) ? 0 : 1]->run(inputs.subspan(1), results, run);
      } else if (node_.op.is<op::While>()) {
        Profile rows;
        Profile* const whole = run.profile;
        if (whole != nullptr) run.profile = &rows;
        loop(inputs, results, run);
        run.profile = whole;
        if (whole != nullptr) append_merged(*whole, rows);
      } else if (run.profile == nullptr) {
        compute(inputs, results, run);
      } else {
        const Stopwatch stopwatch;
        compute(inputs, results, run);
        run.profile->push_back({node_.layer ? node_.layer->name : "", std::string(node_.op.name()),
                                "cpu", stopwatch.ms()});
      }
    } catch (const Error& error) {
      throw node_.blame(error);
    }
  }

 private:
  void loop(Inputs inputs, Results results, Run& run) const {
    const size_t count = results.size();
    StackMemory<4096> memory;
    auto variables = memory.vector<Tensor>(count);
    auto lent = memory.vector<Input>(inputs.size());
    auto given = memory.vector<Input>(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (i < count) variables[i] = kernels::dense(inputs[i].take(), run.workers);
      lent[i] = {i < count ? &variables[i] : inputs[i].tensor};
      given[i] = {lent[i].tensor, i < count ? &variables[i] : nullptr};
    }
    while (true) {
      Tensor go_on;
      Tensor* const verdict = &go_on;
      bodies_[0]->run(lent, {&verdict, 1}, run);
      if (!holds(go_on)) break;
      run.spend_iteration();
      bodies_[1]->run(given, results, run);
      for (size_t i = 0; i < count; ++i) variables[i] = std::exchange(*results[i], {});
    }
    for (size_t i = 0; i < count; ++i) *results[i] = std::move(variables[i]);
  }

  // An operand that nothing reads later is not shared, so the op may change it in place.
  void compute(Inputs inputs, Results results, Run& run) const {
    StackMemory<1024> memory;
    auto operands = memory.vector<Tensor>(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i)
      operands[i] = kernels::dense(inputs[i].take(), run.workers);
    const auto* random = node_.op.as<op::Random>();
    std::vector<Tensor> computed = random != nullptr ? std::vector{draw(*random, operands[0], run)}
                                                     : node_.op.run(operands, run);
    if (computed.size() != results.size()) {
      misuse("the operator gave {} results, expected {}", computed.size(), results.size());
    }
    for (size_t i = 0; i < results.size(); ++i) {
      const Type& promised = promised_[i];
      if (!computed[i].allocated()) misuse("result {} of the operator is not allocated", i);
      if (computed[i].dtype() != promised.dtype ||
          (promised.shape && !promised.shape->admits(computed[i].shape()))) {
        misuse("result {} of the operator is {}, expected {}", i, Type::of(computed[i]), promised);
      }
      *results[i] = kernels::dense(std::move(computed[i]), run.workers);
    }
  }

  Node node_;
  Types promised_;
  std::vector<std::unique_ptr<Stage>> bodies_;
};

}  // namespace

std::unique_ptr<Stage> make_hosted(const Graph& graph, const Node& node, Devices& devices) {
  if (node.op.is<op::CachedAttention>()) return make_cached_attention(node, devices);
  return std::make_unique<Hosted>(graph, node, devices);
}

}  // namespace forerun
