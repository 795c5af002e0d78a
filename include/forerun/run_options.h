// The choices that are made for one run.
#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <stop_token>

namespace forerun {

// A run looks at the first three between its steps and in each turn of a loop. One that they end
// leaves the model's state as it was.
struct RunOptions {
  // Once a stop is requested, from any thread, the run throws an error of the kind `cancelled`.
  std::stop_token stop{};
  // Past this time it throws one of the kind `timed_out`.
  std::optional<std::chrono::steady_clock::time_point> deadline{};
  // Called every few hundredths of a second on the thread that runs. What it throws ends the run.
  std::function<void()> check{};
  // Says that inputs given by position are in the order of `Model::inputs`, as `Model::arrange`
  // puts them. Without it they are refused where the file records no order and two could be
  // mistaken.
  bool arranged = false;
  // Computes a language model's output "logits" [batch, steps, tokens] for the last step alone.
  bool last_logits = false;
};

}  // namespace forerun
