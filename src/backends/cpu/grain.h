// How finely a program's steps are divided among threads.
//
// Dividing a step of a few microseconds pays between cores that share a cache, and loses between
// distant ones. Only a trial tells which these are, and the system may move the threads, so a short
// program tries each grain now and then. No grain changes a result.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace forerun::cpu {

class Grain {
 public:
  // The least cost of a part, in the unit of `Workers`.
  static constexpr std::array<int64_t, 3> choices{6'000, 24'000, 100'000};

  // What one run uses.
  struct Turn {
    size_t choice = 0;
    bool is_trial = false;
  };

  // For a program of this cost.
  void start(double cost, int threads);

  // Any number of threads may call these two. `report` takes the time of a trial.
  Turn take_turn();
  void report(Turn turn, double ms);

 private:
  uint32_t tries_each_ = 0;
  std::atomic<size_t> chosen_ = 0;
  std::atomic<uint32_t> runs_ = 0;
  std::array<std::atomic<double>, choices.size()> best_ms_{};
};

}  // namespace forerun::cpu
