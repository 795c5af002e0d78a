// Waiting by polling, for waits that are shorter than going to sleep would be.
#pragma once

#include <chrono>
#include <thread>

#include "platform/processor.h"

namespace forerun {

// Polls `done` for about `time` at most, and returns its last answer.
template <class Condition>
bool spin_until(const Condition& done, std::chrono::microseconds time) {
  for (std::chrono::steady_clock::time_point start;;) {
    for (int poll = 0; poll < 128; ++poll, relax()) {
      if (done()) return true;
    }
    const auto now = std::chrono::steady_clock::now();
    if (start == decltype(start){}) start = now;
    if (now - start >= time) return false;
  }
}

// The awaited thread may be waiting for this very core, so a long wait offers it up.
template <class Condition>
void wait_until(const Condition& done) {
  constexpr std::chrono::microseconds patience{20};
  if (spin_until(done, patience)) return;
  while (!spin_until(done, {})) std::this_thread::yield();
}

}  // namespace forerun
