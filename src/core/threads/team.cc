#include "core/threads/team.h"

#include <atomic>

#include "core/threads/pool.h"
#include "core/threads/spin.h"

namespace forerun {

// Helpers may be busy with other callers, or in another team, so the caller takes those that have
// come by a deadline. It is long enough for sleeping ones to wake.
void Team::run(int size, FunctionRef<void(Team&, int)> body) {
  Team team;
  if (size <= 1) return body(team, 0);
  constexpr std::chrono::microseconds deadline{300};
  constexpr int too_late = -Workers::most_threads;
  std::atomic<int> joined = 0;
  std::atomic<bool> has_begun = false;
  int invited = 0;
  const auto join = [&](int part) {
    const int place = joined.fetch_add(1) + 1;
    if (place <= 0) return;
    wait_until([&] { return has_begun.load(std::memory_order_acquire); });
    // In a full team each thread has the same share as the last time, which is in its cache.
    body(team, team.size_ > invited ? part : place);
  };
  const Job job(size, join);
  invited = job.offered();
  spin_until([&] { return joined.load(std::memory_order_relaxed) == invited; }, deadline);
  team.size_ = 1 + joined.exchange(too_late);
  for (int member = 0; member < team.size_; ++member) team.arrivals_[member].count = 0;
  has_begun.store(true, std::memory_order_release);
  body(team, 0);
}

void Team::meet(int member) {
  if (size_ == 1) return;
  const std::atomic_ref own(arrivals_[member].count);
  const int64_t count = own.load(std::memory_order_relaxed) + 1;
  own.store(count, std::memory_order_release);
  for (int other = 0; other < size_; ++other) {
    const std::atomic_ref arrived(arrivals_[other].count);
    wait_until([&] { return arrived.load(std::memory_order_acquire) >= count; });
  }
}

}  // namespace forerun
