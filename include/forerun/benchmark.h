// Timing a model.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "forerun/export.h"
#include "forerun/model.h"

namespace forerun {

struct BenchmarkOptions {
  double seconds = 1;    // How long to keep running. There are three runs at least.
  bool profile = false;  // Also time each step, for as long again.
};

struct Benchmark {
  double first_run_ms = 0;
  double median_ms = 0;
  double fastest_ms = 0;
  double p90_ms = 0;  // Nine runs in ten were this quick.
  int64_t runs = 0;
  double peak_rss_mb = 0;                      // Of the whole process, in units of 2^20 bytes.
  std::optional<std::vector<StepTime>> steps;  // With `profile`: each step with its median time.
};

// The inputs are given by position.
FORERUN_API Benchmark benchmark(const Model& model, std::span<const Tensor> inputs,
                                const BenchmarkOptions& options = {});

}  // namespace forerun
