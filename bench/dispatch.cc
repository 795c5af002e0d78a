// How long the pool takes to run a step, beyond the step's own work, at each number of threads.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/stopwatch.h"
#include "core/threads/workers.h"

int main() {
  using forerun::Stopwatch;
  using forerun::Workers;
  constexpr int steps = 200, rounds = 50;
  constexpr double step_ms = 0.01;
  const int cores = Workers::all().count();
  for (int threads = 1; threads < 2 * cores; threads *= 2) {
    double best_ms = INFINITY;
    for (int round = 0; round < rounds; ++round) {
      const Stopwatch all;
      for (int step = 0; step < steps; ++step) {
        Workers::run_parts(std::min(threads, cores), [](int /*part*/) {
          for (const Stopwatch part; part.ms() < step_ms;) {
          }
        });
      }
      best_ms = std::min(best_ms, all.ms());
    }
    fmt::print("{:3} threads: {:.2f} µs a step\n", std::min(threads, cores),
               1e3 * (best_ms / steps - step_ms));
  }
}
