#include "runtime/model_run.h"

#include <algorithm>
#include <atomic>

#include "core/fail.h"
#include "core/stack_memory.h"
#include "core/tensor/overlap.h"
#include "forerun/interrupt.h"
#include "kernels/movement/tensor_copies.h"
#include "platform/memory.h"
#include "runtime/conform.h"

namespace forerun {
namespace {

std::atomic<void (*)()> default_check;

Tensor copy_of(const Tensor& tensor, const Run& run) {
  return kernels::copy_as(tensor, tensor.dtype(), tensor.layout(), run.workers);
}

void check_arguments(const EntryPoint& entry, std::span<const Tensor> inputs, size_t output_count,
                     bool arranged) {
  if (inputs.size() != entry.inputs.size()) {
    misuse("{} inputs were given, expected {}: {}", inputs.size(), entry.inputs.size(),
           quoted_names(entry.inputs));
  }
  if (output_count != entry.outputs->size()) {
    misuse("{} outputs were given, expected {}: {}", output_count, entry.outputs->size(),
           quoted_names(*entry.outputs));
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!entry.specializer || !entry.specializer->inputs[i].any_type || !inputs[i].allocated())
      check_input_shape(entry.inputs[i], inputs[i]);
  }
  if (!arranged && !entry.input_order_known) check_not_mistakable(entry.inputs, inputs);
}

void execute(const LoadedModel& model, const EntryPoint& entry, const Stage& stage,
             ModelState& state, std::span<const Tensor> inputs, std::span<Tensor> outputs,
             Run& run) {
  const size_t state_count = entry.variables.size();
  StackMemory<4096> memory;
  auto given = memory.vector<Stage::Input>(inputs.size() + state_count);
  auto results = memory.vector<Tensor*>(outputs.size() + state_count);
  auto next_state = memory.vector<Tensor>(state_count);
  std::vector<Tensor> copies;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Tensor& input = inputs[i];
    const auto overlaps = [&](const Tensor& output) {
      return output.allocated() && may_overlap(input, output);
    };
    given[i] = {&input};
    const bool is_overlapped = std::ranges::any_of(outputs, overlaps);
    const bool any_type = entry.specializer && entry.specializer->inputs[i].any_type;
    if (!is_overlapped && (any_type || serves_unread(entry.inputs[i], input))) continue;
    Tensor copy = any_type ? Tensor() : convert_input(entry.inputs[i], input, run.workers);
    if (!copy.allocated() && is_overlapped) copy = copy_of(input, run);
    copies.reserve(inputs.size());
    if (copy.allocated()) given[i] = {&copies.emplace_back(std::move(copy))};
  }

  std::unique_lock turn(state.turn, std::defer_lock);
  if (state_count > 0) turn.lock();
  for (size_t i = 0; i < state_count; ++i) {
    given[inputs.size() + i] = {&state.tensors[entry.variables[i]]};
    results[outputs.size() + i] = &next_state[i];
  }
  auto supplied = memory.vector<char>(results.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    results[i] = &outputs[i];
    supplied[i] = outputs[i].allocated() ? 1 : 0;
  }
  run.check();
  {
    const FlushDenormals flush;
    stage.run(given, results, run);
  }
  model.devices.require_gpu_work();
  // A result may be an input, a constant or another result, and must not change along with it. A
  // cache stays shared: what it shows never changes.
  for (size_t i = 0; i < results.size(); ++i) {
    if (supplied[i] == 0 && results[i]->is_shared() && !model.devices.caches().holds(*results[i]))
      *results[i] = copy_of(*results[i], run);
  }
  if (state_count == 0) return;
  const std::lock_guard commit(state.commit);
  for (size_t i = 0; i < state_count; ++i)
    std::swap(state.tensors[entry.variables[i]], next_state[i]);
}

}  // namespace

void set_interrupt_check(void (*check)()) { default_check = check; }

void run_model(const LoadedModel& model, const EntryPoint& entry, ModelState& state,
               std::span<const Tensor> inputs, std::span<Tensor> outputs, const RunOptions& options,
               Profile* profile) {
  if (const auto check = default_check.load(std::memory_order_relaxed);
      check != nullptr && !options.check) {
    RunOptions completed = options;
    completed.check = check;
    return run_model(model, entry, state, inputs, outputs, completed, profile);
  }
  try {
    check_arguments(entry, inputs, outputs.size(), options.arranged);
    Run run(model.devices.workers(), options, model.seeds);
    run.profile = profile;
    const MemoryLimit limit(model.memory_limit);
    const bool narrows = options.last_logits && entry.last_logits;
    execute(model, entry, narrows ? *entry.last_logits : *entry.executable, state, inputs, outputs,
            run);
  } catch (const Error& error) {
    throw error.within(model.name);
  } catch (const std::bad_alloc&) {
    fail(Error::Kind::limit, "{}: out of memory", model.name);
  }
}

}  // namespace forerun
