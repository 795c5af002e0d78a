// The thread pool, with more threads and callers than the machine may have cores.

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <thread>
#include <vector>

#include "core/threads/team.h"
#include "core/threads/workers.h"

namespace forerun::testing {
namespace {

// Whether each item is visited once, and no two ranges of one part run at the same time.
bool covers_once(int threads, int64_t items, int64_t item_cost) {
  std::vector<int> visits(items);
  std::vector<std::atomic<int>> running(threads);
  std::atomic<bool> overlaps = false;
  Workers(threads).for_ranges(items, item_cost, [&](int64_t begin, int64_t end, int part) {
    if (running.at(part)++ != 0) overlaps = true;
    for (; begin < end; ++begin) ++visits[begin];
    --running[part];
  });
  return !overlaps && visits == std::vector<int>(items, 1);
}

// Whether every member sees what all have written before each meeting.
bool meets_in_step(int size) {
  std::vector<int> rounds(size);
  std::atomic<int> faults = 0, members = 0, formed = 0;
  Team::run(size, [&](Team& team, int member) {
    ++members;
    formed = team.size();
    for (int round = 1; round <= 3; ++round) {
      ++rounds.at(member);
      team.meet(member);
      for (int other = 0; other < team.size(); ++other) faults += rounds[other] != round ? 1 : 0;
      team.meet(member);
    }
  });
  return faults == 0 && members == formed;
}

TEST(Threads, RangesCoverEachItemOnce) {
  for (const int threads : {1, 2, 3, 16, 64}) {
    for (const int64_t items : {1, 5, 64, 1001}) {
      for (const int64_t cost : {1, 30'000, 1'000'000}) {
        EXPECT_TRUE(covers_once(threads, items, cost)) << threads << " " << items << " " << cost;
      }
    }
  }
}

TEST(Threads, AnIdleThreadTakesOverTheTasksOfABusyOne) {
  constexpr int items = 16;
  std::atomic<int> done = 0;
  Workers(2).for_ranges(items, 2 * Workers::task_cost, [&](int64_t begin, int64_t end, int) {
    while (begin == 0 && done + end < items) std::this_thread::yield();
    done += static_cast<int>(end - begin);
  });
  EXPECT_EQ(done, items);
}

TEST(Threads, TeamsOfAnySizeMeet) {
  for (const int size : {1, 2, 9, 20}) EXPECT_TRUE(meets_in_step(size)) << size;
}

TEST(Threads, CallersShareThePool) {
  std::atomic<int> faults = 0;
  std::vector<std::jthread> callers;
  callers.reserve(4);
  for (int caller = 0; caller < 4; ++caller) {
    callers.emplace_back([&, caller] {
      for (int call = 0; call < 100; ++call) {
        if (!covers_once(2 + 2 * caller, 100, 100'000)) ++faults;
        if (call % 25 == 0 && !meets_in_step(4)) ++faults;
      }
    });
  }
  callers.clear();
  EXPECT_EQ(faults, 0);
}

TEST(Threads, TheChildOfABusyProcessHasAPool) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "ThreadSanitizer cannot start threads after a fork";
#endif
  const std::jthread busy([](const std::stop_token& stop) {
    while (!stop.stop_requested()) Workers::run_parts(3, [](int) {});
  });
  for (int child = 0; child < 5; ++child) {
    const pid_t process = fork();
    if (process == 0) _exit(covers_once(4, 100, 1'000'000) && meets_in_step(3) ? 0 : 1);
    int status = -1;
    waitpid(process, &status, 0);
    EXPECT_EQ(status, 0);
  }
}

}  // namespace
}  // namespace forerun::testing
