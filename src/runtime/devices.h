// The back ends that one model runs on.
#pragma once

#include <memory>
#include <mutex>

#include "backends/backend.h"
#include "core/workers.h"
#include "forerun/load_options.h"

namespace forerun {

class Devices {
 public:
  explicit Devices(const LoadOptions& options);

  Workers workers() const { return workers_; }

  // Takes an imported graph through all that is done to it at load.
  Graph prepare(Graph graph);
  // The program for a bound graph. It may be called from any thread.
  std::unique_ptr<Program> compile(const Graph& graph);

 private:
  Workers workers_;
  std::unique_ptr<Backend> cpu_;
  std::unique_ptr<Backend> accelerator_;  // Null where the CPU is the device.
  std::mutex mutex_;
};

}  // namespace forerun
