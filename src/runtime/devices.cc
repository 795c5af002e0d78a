#include "runtime/devices.h"

#include "backends/cpu/backend.h"
#include "backends/gpu/backend.h"
#include "core/fail.h"
#include "core/memory.h"
#include "passes/fold_constants.h"
#include "passes/pipeline.h"
#include "runtime/gpus.h"
#include "runtime/partition.h"

namespace forerun {
namespace {

Workers workers_for(int threads) {
  if (threads < 0) misuse("threads is {}, expected 0 for all cores or a count", threads);
  const Workers all = Workers::all();
  return threads == 0 || threads > all.count() ? all : Workers(threads);
}

std::unique_ptr<Backend> open_accelerator(const LoadOptions& options) {
  if (options.device == "cpu") return nullptr;
  return gpu::make_backend(open_gpu(options.device), options.precision);
}

}  // namespace

Devices::Devices(const LoadOptions& options)
    : workers_(workers_for(options.threads)),
      cpu_(cpu::make_backend(workers_,
                             options.memory_limit != 0 ? options.memory_limit : machine_memory(),
                             options.precision)),
      accelerator_(open_accelerator(options)) {}

Graph Devices::prepare(Graph graph) {
  Backend& backend = accelerator_ ? *accelerator_ : *cpu_;
  graph = passes::optimize(std::move(graph), cpu::evaluate);
  return passes::with_bodies(std::move(graph), [&](const Graph& part) {
    return passes::fold_constants(backend.prepare(part), cpu::evaluate);
  });
}

std::unique_ptr<Program> Devices::compile(const Graph& graph) {
  const std::lock_guard lock(mutex_);
  return accelerator_ ? partition(graph, *accelerator_, *cpu_) : cpu_->compile(graph);
}

}  // namespace forerun
