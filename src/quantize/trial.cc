#include "quantize/trial.h"

#include <algorithm>
#include <cmath>

#include "backends/cpu/backend.h"
#include "core/numbers.h"
#include "core/run.h"
#include "core/stopwatch.h"
#include "forerun/run_options.h"
#include "passes/pipeline.h"

namespace forerun::quantizer {
namespace {

// The sums over one output of all samples.
struct Deviation {
  double change = 0;
  double size = 0;

  // Where the shapes differ, as two detectors' lists may, all counts as changed.
  void add(const Tensor& given, const Tensor& expected) {
    const std::vector<float> wanted = to_floats(expected.contiguous());
    const bool fits = given.shape() == expected.shape();
    const std::vector<float> got =
        fits ? to_floats(given.contiguous()) : std::vector<float>(wanted.size());
    const bool is_real = is_float(expected.dtype());
    for (size_t index = 0; index < wanted.size(); ++index) {
      if (!std::isfinite(wanted[index])) continue;
      const double step = double{got[index]} - wanted[index];
      change += is_real ? step * step : step != 0 || !fits ? 1 : 0;
      size += is_real ? double{wanted[index]} * wanted[index] : 1;
    }
  }

  double share() const { return change == 0 ? 0 : std::isnan(change) ? INFINITY : change / size; }
};

}  // namespace

Trial::Trial(Graph graph, const import::ImportedModel& model, const LoadOptions& options)
    : model_(model),
      result_count_(graph.outputs.size()),
      devices_(std::make_unique<Devices>(LoadOptions{.threads = options.threads})),
      executable_(make_executable(
          devices_->prepare(passes::optimize(std::move(graph), cpu::evaluate), cpu::evaluate),
          *devices_)) {}

std::vector<Tensor> Trial::run(const Sample& sample, std::span<const Tensor> state) const {
  std::vector<Stage::Input> inputs;
  for (const Tensor& tensor : sample) inputs.push_back({&tensor});
  for (const Tensor& tensor : state) inputs.push_back({&tensor});
  std::vector<Tensor> results(result_count_);
  std::vector<Tensor*> places(result_count_);
  std::ranges::transform(results, places.begin(), [](Tensor& result) { return &result; });
  const RunOptions options;
  Seeds seeds{0};
  Run run(devices_->workers(), options, seeds);
  executable_->run(inputs, places, run);
  return results;
}

std::vector<Sample> Trial::outputs(std::span<const Sample> samples,
                                   const Tensor& last_input) const {
  std::vector<Tensor> rest = model_.initial_state;
  if (last_input.allocated()) rest.push_back(last_input);
  std::vector<Sample> all;
  for (const Sample& sample : samples) {
    all.emplace_back(run(sample, rest)).resize(model_.outputs.size());
  }
  return all;
}

double Trial::time_ms(const Sample& sample) const {
  constexpr int fewest_runs = 2, most_runs = 200;
  constexpr double enough_ms = 30;
  double least = INFINITY;
  const Stopwatch all;
  for (int count = 0; count < fewest_runs || (count < most_runs && all.ms() < enough_ms); ++count) {
    const Stopwatch one;
    run(sample, model_.initial_state);
    least = std::min(least, one.ms());
  }
  return least;
}

double error_between(std::span<const Sample> given, std::span<const Sample> expected) {
  std::optional<double> of_floats;
  double of_others = 0;
  for (size_t output = 0; output < expected[0].size(); ++output) {
    Deviation deviation;
    for (size_t index = 0; index < given.size(); ++index)
      deviation.add(given[index][output], expected[index][output]);
    if (is_float(expected[0][output].dtype())) {
      of_floats = std::max(of_floats.value_or(0), std::sqrt(deviation.share()));
    } else {
      of_others = std::max(of_others, deviation.share());
    }
  }
  return of_floats.value_or(of_others);
}

}  // namespace forerun::quantizer
