#include "forerun/benchmark.h"

#include <algorithm>
#include <chrono>

#include "platform/system.h"

namespace forerun {
namespace {

constexpr size_t fewest_runs = 3;
// These keep the records from adding to the memory that is measured.
constexpr size_t most_runs = 50'000;
constexpr size_t most_profiles = 200;

double now_ms() {
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration<double, std::milli>(now).count();
}

double quantile(std::vector<double>& values, double share) {
  std::sort(values.begin(), values.end());
  return values[static_cast<size_t>(share * static_cast<double>(values.size()))];
}

std::vector<StepTime> median_steps(const Model& model, std::span<const Tensor> inputs,
                                   double seconds) {
  const double end = now_ms() + seconds * 1000;
  std::vector<StepTime> steps = model.profile(inputs);
  std::vector<std::vector<double>> times(steps.size());
  for (size_t run = 0; run < fewest_runs || (run < most_profiles && now_ms() < end); ++run) {
    // A stateful model may take another branch from one run to the next.
    const std::vector<StepTime> again = model.profile(inputs);
    if (again.size() != steps.size()) continue;
    for (size_t step = 0; step < steps.size(); ++step) times[step].push_back(again[step].ms);
  }
  for (size_t step = 0; step < steps.size(); ++step) {
    if (!times[step].empty()) steps[step].ms = quantile(times[step], 0.5);
  }
  return steps;
}

}  // namespace

Benchmark benchmark(const Model& model, std::span<const Tensor> inputs,
                    const BenchmarkOptions& options) {
  std::vector<Tensor> outputs(model.outputs().size());
  const auto timed_run = [&] {
    for (Tensor& output : outputs) output = {};
    const double start = now_ms();
    model.run(inputs, outputs, {.arranged = true});
    return now_ms() - start;
  };

  Benchmark result{.first_run_ms = timed_run()};
  std::vector<double> times;
  const double end = now_ms() + options.seconds * 1000;
  while (times.size() < fewest_runs || (times.size() < most_runs && now_ms() < end)) {
    times.push_back(timed_run());
  }
  result.runs = std::ssize(times);
  result.fastest_ms = quantile(times, 0);
  result.median_ms = quantile(times, 0.5);
  result.p90_ms = quantile(times, 0.9);
  result.peak_rss_mb = peak_memory_mb();
  if (options.profile) result.steps = median_steps(model, inputs, options.seconds);
  return result;
}

}  // namespace forerun
