#include "core/threads/workers.h"

#include <array>
#include <atomic>

#include "core/threads/pool.h"
#include "platform/processor.h"

namespace forerun {

Workers Workers::all() { return Workers(std::min(usable_cores(), most_threads)); }

void Workers::run_parts(int parts, FunctionRef<void(int)> body) {
  const Job job(parts, body);
  for (int part = 0; part < parts; part += part == 0 ? job.offered() + 1 : 1) body(part);
}

// A thread starts on its own share, so that an undisturbed loop is divided alike in every call.
void Workers::run_tasks(int parts, int tasks_each, FunctionRef<void(int64_t, int)> body) {
  struct alignas(separation) Share {
    int next;
  };
  std::array<Share, most_threads> shares;
  for (int part = 0; part < parts; ++part) shares[part].next = 0;
  run_parts(parts, [&](int part) {
    for (int visit = 0; visit < parts; ++visit) {
      const int owner = (part + visit) % parts;
      const std::atomic_ref next(shares[owner].next);
      while (next.load(std::memory_order_relaxed) < tasks_each) {
        const int task = next.fetch_add(1, std::memory_order_relaxed);
        if (task < tasks_each) body(int64_t{owner} * tasks_each + task, part);
      }
    }
  });
}

DenormalMode::DenormalMode(Choice choice) : saved_(float_mode()) {
  set_float_mode(choice == flush ? saved_ | flush_denormals_bits : saved_ & ~flush_denormals_bits);
}

DenormalMode::~DenormalMode() { set_float_mode(saved_); }

}  // namespace forerun
