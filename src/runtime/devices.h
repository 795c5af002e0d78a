// The back ends that one model runs on.
#pragma once

#include <atomic>
#include <memory>

#include "backends/backend.h"
#include "backends/cpu/language/kv_caches.h"
#include "core/threads/workers.h"
#include "forerun/load_options.h"
#include "platform/fork.h"

namespace forerun {

namespace gpu {
class Device;
}

class Devices {
 public:
  // With `near_misses`, which must outlive it, binding adds to that list.
  explicit Devices(const LoadOptions& options, NearMisses* near_misses = nullptr);
  // The same on these threads, however many cores there are.
  Devices(const LoadOptions& options, Workers workers, NearMisses* near_misses = nullptr);

  Workers workers() const { return workers_; }

  cpu::KvCaches& caches() const { return host_ ? host_->caches() : caches_; }
  // For binding.
  Evaluator evaluator() const { return evaluator_; }

  gpu::Device* gpu() const { return gpu_; }  // Null where the CPU is the device.
  // Beside a GPU, the CPU alone.
  Devices& host() const { return *host_; }

  // Puts the weights of an optimised graph into the device's form, and computes its constants.
  Graph prepare(Graph graph, Evaluator evaluator);
  // The program for a bound graph. It may be called from any thread.
  std::unique_ptr<Program> compile(const Graph& graph);

  // Throws a device error if there is a GPU, and all that has been compiled runs on the CPU.
  void require_gpu_work() const;

 private:
  Workers workers_;
  Evaluator evaluator_;
  std::unique_ptr<Backend> cpu_;
  gpu::Device* gpu_;
  std::unique_ptr<Backend> accelerator_;
  std::unique_ptr<Devices> host_;
  std::atomic<bool> has_gpu_work_ = false;
  std::atomic<bool> has_cpu_work_ = false;
  ForkSafeMutex mutex_;
  mutable cpu::KvCaches caches_;
};

}  // namespace forerun
