// The thread pool, the limits of containers, checked sizes and the arena planner.

#include <atomic>
#include <filesystem>
#include <fstream>

#include "backends/arena_planner.h"
#include "core/sizes.h"
#include "core/threads/workers.h"
#include "platform/control_group.h"
#include "support/tensors.h"

namespace forerun::testing {
namespace {

TEST(Workers, CoverEachItemOnceEvenWhenNested) {
  for (const int threads : {1, 2, 5}) {
    std::vector<std::atomic<int>> visits(1000);
    Workers(threads).for_ranges(10, 1'000'000, [&](int64_t begin, int64_t end, int part) {
      EXPECT_LT(part, threads);
      Workers(threads).for_ranges((end - begin) * 100, 1'000'000,
                                  [&](int64_t first, int64_t last, int) {
                                    for (; first < last; ++first) ++visits[begin * 100 + first];
                                  });
    });
    for (const std::atomic<int>& count : visits) ASSERT_EQ(count, 1);
  }
}

TEST(Workers, KeepSmallWorkInOnePart) {
  int calls = 0;
  Workers(8).for_ranges(100, 10, [&](int64_t, int64_t, int) { ++calls; });
  EXPECT_EQ(calls, 1);
}

TEST(ControlGroup, TakesTheTightestLimitAbove) {
  const std::string root = ::testing::TempDir() + "forerun_groups_" + std::to_string(getpid());
  const auto write = [&](const std::string& path, const char* text) {
    std::filesystem::create_directories(std::filesystem::path(root + path).parent_path());
    std::ofstream(root + path) << text;
  };
  EXPECT_EQ(control_group_cores(root), std::nullopt);

  write("/proc/self/cgroup", "0::/pod/job\n");
  write("/sys/fs/cgroup/pod/job/cpu.max", "max 100000\n");
  write("/sys/fs/cgroup/pod/cpu.max", "250000 100000\n");
  write("/sys/fs/cgroup/pod/job/memory.max", "4096\n");
  write("/sys/fs/cgroup/memory.max", "max\n");
  EXPECT_EQ(control_group_cores(root), 2.5);
  EXPECT_EQ(control_group_memory(root), 4096U);

  write("/proc/self/cgroup", "3:cpuset:/\n2:cpu,cpuacct:/job\n");
  write("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  write("/sys/fs/cgroup/cpu/job/cpu.cfs_quota_us", "50000\n");
  write("/sys/fs/cgroup/cpu/job/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(control_group_cores(root), 0.5);
  std::filesystem::remove_all(root);
}

TEST(Sizes, RefuseWhatWouldOverflow) {
  const Shape huge{1 << 30, 1 << 30, 1 << 30};
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "too large", error_of([&] { huge.count(); }));
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "the limit is 12",
                      error_of([] { Shape::filled(13, 1); }));
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "bytes of memory", error_of([] {
                        Tensor(DType::float32, {1 << 25, 1 << 25});
                      }));
}

TEST(ArenaPlanner, KeepsLiveBlocksApartAndReusesTheRest) {
  Random random(1);
  std::vector<Lifetime> blocks;
  size_t total = 0;
  for (int step = 0; step < 300; ++step) {
    blocks.push_back({static_cast<size_t>(random.integer(1, 5000)), step,
                      step + random.pick({1, 1, 1, 2, 5, 9, 1, 100})});
    total += blocks.back().bytes;
  }
  const ArenaLayout layout = plan_arena(blocks, 64);
  EXPECT_LT(layout.bytes, total / 4);
  for (size_t a = 0; a < blocks.size(); ++a) {
    ASSERT_EQ(layout.offsets[a] % 64, 0U);
    ASSERT_LE(layout.offsets[a] + blocks[a].bytes, layout.bytes);
    for (size_t b = 0; b < a; ++b) {
      ASSERT_TRUE(blocks[b].last < blocks[a].first ||
                  layout.offsets[a] + blocks[a].bytes <= layout.offsets[b] ||
                  layout.offsets[b] + blocks[b].bytes <= layout.offsets[a]);
    }
  }
}

}  // namespace

}  // namespace forerun::testing
