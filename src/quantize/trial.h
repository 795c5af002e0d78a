// Runs a graph on samples, and measures how far another one strays from it.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "quantize/samples.h"
#include "runtime/stage.h"

namespace forerun::quantizer {

// A graph, ready to run on the CPU. It takes the model's inputs and then its state.
class Trial {
 public:
  Trial(Graph graph, const import::ImportedModel& model, const LoadOptions& options);

  // Gives all of the graph's results. Random operators draw the same numbers in every run.
  std::vector<Tensor> run(const Sample& sample, std::span<const Tensor> state) const;
  // The model's own outputs for each sample, from its initial state. `last_input` is for a graph
  // that takes one more after that.
  std::vector<Sample> outputs(std::span<const Sample> samples, const Tensor& last_input = {}) const;
  // The least of a few runs.
  double time_ms(const Sample& sample) const;

 private:
  const import::ImportedModel& model_;
  size_t result_count_;
  std::unique_ptr<Devices> devices_;
  std::unique_ptr<Stage> executable_;
};

// As `QuantizeReport` defines it. There may be more of `expected` than of `given`.
double error_between(std::span<const Sample> given, std::span<const Sample> expected);

}  // namespace forerun::quantizer
