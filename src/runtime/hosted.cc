// The ops that the runtime runs itself: branches, loops, lists and custom operators.

#include <algorithm>
#include <atomic>
#include <cstring>
#include <map>

#include "core/budget.h"
#include "core/fail.h"
#include "core/numbers.h"
#include "core/stack_memory.h"
#include "core/stopwatch.h"
#include "forerun/interrupt.h"
#include "graph/ops/control.h"
#include "runtime/stage.h"

namespace forerun {
namespace {

std::atomic<void (*)()> interrupt_check;

void poll_interrupt() {
  constexpr double interval_ms = 30;
  thread_local Stopwatch since_last;
  const auto check = interrupt_check.load(std::memory_order_relaxed);
  if (check == nullptr || since_last.ms() < interval_ms) return;
  since_last = {};
  check();
}

bool holds(const Tensor& condition) { return to_number(condition.contiguous()) != 0; }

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

// The list, as a tensor that nothing else can see and that has room for item `index`.
Tensor writable_list(Tensor list, int64_t index, const Tensor& item) {
  if (list.rank() == 0) misuse("a list has rank 0");
  if (index < 0) misuse("the index {} of a list is negative", index);
  Shape shape = item.shape();
  shape.insert(0, std::max(list.shape()[0], checked_add(index, 1)));
  const size_t used = list.byte_count();
  if (used > 0 && list.shape().slice(1, list.rank()) != item.shape()) {
    unsupported("an item of shape {} does not fit the list {}", item.shape(), list.shape());
  }
  const size_t needed = Type{item.dtype(), shape}.byte_count();
  if (list.is_shared() || !list.is_contiguous() || list.capacity() < needed) {
    const int64_t spare = needed > used ? list.count() : 0;
    const Tensor larger(item.dtype(), {shape.count() + spare});
    std::memcpy(larger.data(), list.contiguous().data(), used);
    list = larger;
  }
  std::memset(static_cast<std::byte*>(list.data()) + used, 0, needed - used);
  return list.view(shape);
}

class Hosted final : public Stage {
 public:
  Hosted(const Node& node, Devices& devices) : node_{node.op, {}, {}, node.layer} {
    for (const auto& body : node.bodies) bodies_.push_back(make_executable(*body, devices));
  }

  void run(Inputs inputs, Results results, Profile* profile) const override {
    try {
      if (node_.op.is<op::If>()) {
        bodies_[holds(*inputs[0].tensor) ? 0 : 1]->run(inputs.subspan(1), results, profile);
      } else if (node_.op.is<op::While>()) {
        Profile rows;
        loop(inputs, results, profile != nullptr ? &rows : nullptr);
        if (profile != nullptr) append_merged(*profile, rows);
      } else if (profile == nullptr) {
        compute(inputs, results);
      } else {
        const Stopwatch stopwatch;
        compute(inputs, results);
        profile->push_back({node_.layer ? node_.layer->name : "", std::string(node_.op.name()),
                            "cpu", stopwatch.ms()});
      }
    } catch (const Error& error) {
      throw node_.blame(error);
    }
  }

 private:
  void loop(Inputs inputs, Results results, Profile* profile) const {
    const size_t count = results.size();
    StackMemory<4096> memory;
    auto variables = memory.vector<Tensor>(count);
    auto lent = memory.vector<Input>(inputs.size());
    auto given = memory.vector<Input>(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (i < count) variables[i] = inputs[i].take().contiguous();
      lent[i] = {i < count ? &variables[i] : inputs[i].tensor};
      given[i] = {lent[i].tensor, i < count ? &variables[i] : nullptr};
    }
    while (true) {
      Tensor go_on;
      Tensor* const verdict = &go_on;
      bodies_[0]->run(lent, {&verdict, 1}, profile);
      if (!holds(go_on)) break;
      Budget::spend_iteration();
      poll_interrupt();
      bodies_[1]->run(given, results, profile);
      for (size_t i = 0; i < count; ++i) variables[i] = std::exchange(*results[i], {});
    }
    for (size_t i = 0; i < count; ++i) *results[i] = std::move(variables[i]);
  }

  void compute(Inputs inputs, Results results) const {
    if (const auto* reserve = node_.op.as<op::ListReserve>()) {
      *results[0] = Tensor(reserve->dtype, {to_integer(inputs[0].tensor->contiguous()), 0});
    } else if (node_.op.is<op::ListSet>()) {
      const int64_t index = to_integer(inputs[1].tensor->contiguous());
      const Tensor item = inputs[2].tensor->contiguous();
      *results[0] = writable_list(inputs[0].take(), index, item);
      std::memcpy(static_cast<std::byte*>(results[0]->data()) + index * item.byte_count(),
                  item.data(), item.byte_count());
    } else {
      call(*node_.op.as<op::Custom>(), inputs, results);
    }
  }

  static void call(const op::Custom& custom, Inputs inputs, Results results) {
    std::vector<Tensor> operands;
    for (const Input& input : inputs) {
      operands.push_back(input.tensor->allocated() ? input.tensor->contiguous() : Tensor());
    }
    const std::vector<Tensor> computed = custom.compute(operands);
    if (computed.size() != results.size()) {
      misuse("the operator gave {} results, expected {}", computed.size(), results.size());
    }
    for (size_t i = 0; i < results.size(); ++i) {
      const Type& promised = custom.results[i];
      if (computed[i].dtype() != promised.dtype ||
          (promised.shape && !promised.shape->admits(computed[i].shape()))) {
        misuse("result {} of the operator is {}, expected {}", i, Type::of(computed[i]), promised);
      }
      *results[i] = computed[i].contiguous();
    }
  }

  Node node_;
  std::vector<std::unique_ptr<Stage>> bodies_;
};

}  // namespace

void set_interrupt_check(void (*check)()) { interrupt_check = check; }

std::unique_ptr<Stage> make_hosted(const Node& node, Devices& devices) {
  return std::make_unique<Hosted>(node, devices);
}

}  // namespace forerun
