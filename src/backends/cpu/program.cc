#include "backends/cpu/program.h"

#include <algorithm>
#include <optional>

#include "core/stopwatch.h"
#include "platform/memory.h"

namespace forerun::cpu {

ArenaPool::Arena ArenaPool::take(size_t bytes) {
  Arena arena;
  if (const std::lock_guard lock(mutex_); !idle_.empty()) {
    arena = std::move(idle_.back());
    idle_.pop_back();
  }
  // One large call must not hold its memory for good, nor sizes that alternate allocate each time.
  constexpr size_t negligible = size_t{16} << 20;
  constexpr int most_small_uses = 8;
  arena.small_uses = arena.bytes > 2 * bytes + negligible ? arena.small_uses + 1 : 0;
  if (arena.bytes < bytes || arena.small_uses > most_small_uses) {
    arena.memory.reset();
    arena = {allocate(bytes), bytes};
  }
  return arena;
}

void ArenaPool::give_back(Arena arena) {
  const std::lock_guard lock(mutex_);
  idle_.push_back(std::move(arena));
}

void CpuProgram::run(std::span<const void* const> inputs, std::span<void* const> outputs,
                     Run& run) const {
  // The table of regions lies after the buffers.
  const size_t region_count = first_input + inputs.size() + outputs.size();
  const size_t bytes = arena_bytes + region_count * sizeof(uintptr_t);
  ArenaPool::Arena lease =
      resources.arenas.take(resources.memory_limit == 0 ? in_whole_pages(bytes) : bytes);
  auto* regions = reinterpret_cast<uintptr_t*>(lease.memory.get() + arena_bytes);
  const auto address = [](const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); };
  regions[absolute] = 0;
  regions[arena] = address(lease.memory.get());
  std::transform(outputs.begin(), outputs.end(),
                 std::transform(inputs.begin(), inputs.end(), regions + first_input, address),
                 address);

  const Grain::Turn turn = grain.take_turn();
  const Frame frame{placements.data(), regions,
                    Workers(resources.workers.count(), Grain::choices[turn.choice])};
  std::optional<Stopwatch> trial;
  if (turn.is_trial) trial.emplace();
  for (const Step& step : steps) {
    run.check();
    try {
      if (run.profile == nullptr) {
        step.run(frame);
        continue;
      }
      const Stopwatch stopwatch;
      step.run(frame);
      const double ms = stopwatch.ms();
      run.profile->push_back(
          {step.layer ? step.layer->name : "", step.label, "cpu", ms, step.flops});
    } catch (const Error& error) {
      throw step.layer ? error.within(to_string(*step.layer)) : error;
    }
  }
  if (trial) grain.report(turn, trial->ms());
  resources.arenas.give_back(std::move(lease));
}

}  // namespace forerun::cpu
