// Threads that run at the same time and meet between steps. A meeting costs one trip of a cache
// line between cores, where handing out the parts of a loop costs several.
#pragma once

#include <array>
#include <atomic>

#include <cstdint>

#include "core/function_ref.h"

namespace forerun {

class Team {
 public:
  static constexpr int largest = 8;

  // Calls body(team, member) on `size` threads of the pool, or on the caller's alone, as a team of
  // one, if the pool is in use. The body must not throw.
  static void run(int size, FunctionRef<void(Team&, int)> body);

  int size() const { return size_; }

  // Returns when every member has called it as often.
  void meet(int member);

 private:
  struct alignas(128) Arrivals {
    std::atomic<int64_t> count{0};
  };

  int size_ = 1;
  std::array<Arrivals, largest> arrivals_;
};

}  // namespace forerun
