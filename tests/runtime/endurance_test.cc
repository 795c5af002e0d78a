// Tests that take long or measure time, and so are disabled but for `make test-slow`.

#include <malloc.h>

#include <cmath>
#include <ctime>
#include <thread>

#include "core/stopwatch.h"
#include "forerun/npy.h"
#include "support/tensors.h"

namespace forerun::testing {
namespace {

constexpr std::array paths = {"examples/digits/digits.h5", "examples/digits/digits.tflite"};

// The process's own clock counts a thread that is running elsewhere up to a tick late.
double cpu_ms_of_threads() {
  double total = 0;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    // Linux numbers a thread's clock so; pthread_getcpuclockid needs a handle that we lack.
    const clockid_t id = ~std::stoi(task.path().filename().string()) * 8 + 6;
    timespec spent{};
    EXPECT_EQ(clock_gettime(id, &spent), 0);
    total += 1e3 * static_cast<double>(spent.tv_sec) + 1e-6 * static_cast<double>(spent.tv_nsec);
  }
  return total;
}

// Of all the process's threads.
double cpu_ms(const std::function<void()>& action) {
  const double start = cpu_ms_of_threads();
  action();
  return cpu_ms_of_threads() - start;
}

size_t count_entries(const char* folder) {
  return std::distance(std::filesystem::directory_iterator(folder), {});
}

TEST(Endurance, DISABLED_LoadingAndFreeingLeaksNothing) {
  const Tensor image = Random(1).tensor({1, 8, 8, 1});
  const auto cycle = [&](int count) {
    for (int index = 0; index < count; ++index) Model::load(paths[index % 2]).run({{"", image}});
  };
  cycle(200);  // The libraries fill their caches.
  const auto bytes = static_cast<int64_t>(mallinfo2().uordblks);
  const size_t files = count_entries("/proc/self/fd"), maps = count_entries("/proc/self/map_files");
  constexpr int cycles = 10'000;
  cycle(cycles);
  // The smallest block that could leak has 32 bytes.
  EXPECT_LT(static_cast<int64_t>(mallinfo2().uordblks) - bytes, 4 * cycles);
  EXPECT_EQ(count_entries("/proc/self/fd"), files);
  EXPECT_EQ(count_entries("/proc/self/map_files"), maps);
}

TEST(Endurance, DISABLED_AnIdleModelUsesNoCpu) {
  const Model model = Model::load(paths[0]);
  model.run({{"", Random(2).tensor({2000, 8, 8, 1})}});
  EXPECT_LT(cpu_ms([] { std::this_thread::sleep_for(std::chrono::seconds(2)); }), 2);
}

TEST(Endurance, DISABLED_ModelsInTurnCostTheSumOfTheirTimes) {
  const std::array models = {Model::load(paths[0]), Model::load(paths[0]), Model::load(paths[0])};
  const Tensor images = Random(3).tensor({2000, 8, 8, 1});
  constexpr size_t calls = 60;
  const auto time = [&](size_t stretch) {
    const Stopwatch stopwatch;
    for (size_t call = 0; call < calls; ++call) models[call / stretch % 3].run({{"", images}});
    return stopwatch.ms();
  };
  double apart = INFINITY, in_turn = INFINITY;
  for (int round = 0; round < 10; ++round) {
    apart = std::min(apart, time(calls / 3));
    in_turn = std::min(in_turn, time(1));
  }
  EXPECT_LT(in_turn, 1.2 * apart);
}

TEST(Endurance, DISABLED_DenormalsCostNoTime) {
  const Model model = Model::load(paths[0], {.threads = 1});
  const auto time = [&](double size) {
    const Tensor images = Random(4).tensor({2000, 8, 8, 1}, DType::float32, -size, size);
    return cpu_ms([&] {
      for (int call = 0; call < 50; ++call) model.run({{"", images}});
    });
  };
  const double normal = time(1);
  EXPECT_LT(time(1e-39), 1.5 * normal);
}

}  // namespace
}  // namespace forerun::testing
