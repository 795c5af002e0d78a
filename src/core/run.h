// What one run of a model carries from step to step.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/threads/workers.h"
#include "forerun/step_time.h"

namespace forerun {

struct RunOptions;

using Profile = std::vector<StepTime>;

// Where the random operators of one load get their seeds.
struct Seeds {
  std::optional<uint64_t> given;  // By the user.
  std::atomic<uint64_t> drawn = 0;
};

// It belongs to the thread that runs. The default one has one thread, and nothing stops it.
class Run {
 public:
  Run() = default;
  Run(Workers threads, const RunOptions& options, Seeds& seeds);

  Workers workers;
  Profile* profile = nullptr;  // If there is one, each step adds a row to it.

  // Throws if the run is to stop. It is cheap enough to call before each step.
  void check() {
    if (watched_ != nullptr) poll();
  }

  // These throw a limit error once the run has had too many. A loop whose tensors grow needs a new
  // plan in each iteration.
  void spend_iteration();
  void spend_plan();

  // The seed for one draw of a random operator, which may have a seed of its own in the file. With
  // that or with the user's, every load gives the same sequence.
  uint64_t next_seed(std::optional<uint64_t> own);

 private:
  void poll();

  const RunOptions* watched_ = nullptr;
  Seeds* seeds_ = nullptr;
  int64_t checked_at_ = 0;
  int64_t iterations_ = 0;
  int64_t plans_ = 0;
};

}  // namespace forerun
