// Threads that run at the same time and meet between steps. A meeting costs one trip of a cache
// line between cores, where handing out the parts of a loop costs several.
#pragma once

#include <array>
#include <cstdint>

#include "core/function_ref.h"
#include "core/threads/workers.h"

namespace forerun {

class Team {
 public:
  // Calls body(team, member) on up to `size` threads: the caller's, and those of the pool that are
  // free to join at once. The body must not throw.
  static void run(int size, FunctionRef<void(Team&, int)> body);

  int size() const { return size_; }

  // Returns when every member has called it as often.
  void meet(int member);

 private:
  struct alignas(Workers::separation) Arrivals {
    int64_t count;
  };

  int size_ = 1;
  std::array<Arrivals, Workers::most_threads> arrivals_;  // Only those of members are set.
};

}  // namespace forerun
