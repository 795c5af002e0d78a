// Background threads, and how one sleeps until another has work for it.
#pragma once

#include <sched.h>
#include <sys/types.h>

#include <atomic>
#include <cstdint>

#include "core/function_ref.h"

namespace forerun {

// Runs `body(argument)` on a detached thread. Gives false if the system has none to spare.
bool start_thread(void* (*body)(void*), void* argument);

// Where one thread sleeps. Any number may wake it.
class Parking {
 public:
  // Sleeps until `wake`, unless `has_work`. Work that was published before a `wake` is never
  // missed.
  void sleep(FunctionRef<bool()> has_work);

  void wake() {
    if (state_.load() == asleep) wake_sleeper();
  }

 private:
  enum State : uint32_t { awake, asleep, waking };

  void wake_sleeper();

  std::atomic<uint32_t> state_{awake};
  pid_t thread_ = 0;
  cpu_set_t allowed_{};  // The sleeper's own affinity.
};

}  // namespace forerun
