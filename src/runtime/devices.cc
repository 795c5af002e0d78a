#include "runtime/devices.h"

#include <algorithm>

#include "backends/cpu/backend.h"
#include "backends/gpu/backend.h"
#include "core/fail.h"
#include "graph/ops/control.h"
#include "passes/fold_constants.h"
#include "passes/loops/move_slice_offsets.h"
#include "passes/pipeline.h"
#include "runtime/gpu/partition.h"
#include "runtime/gpus.h"

namespace forerun {
namespace {

Workers workers_for(int threads) {
  if (threads < 0) misuse("threads is {}, expected 0 for all cores or a count", threads);
  if (threads == 1) return Workers(1);
  const Workers all = Workers::all();
  return threads == 0 || threads > all.count() ? all : Workers(threads);
}

}  // namespace

Devices::Devices(const LoadOptions& options, NearMisses* near_misses)
    : Devices(options, workers_for(options.threads), near_misses) {}

Devices::Devices(const LoadOptions& options, Workers workers, NearMisses* near_misses)
    : workers_(workers),
      evaluator_(cpu::evaluate, nullptr, near_misses),
      cpu_(cpu::make_backend(workers_, options.memory_limit, options.precision)),
      gpu_(options.device == "cpu" ? nullptr : &open_gpu(options.device)),
      accelerator_(gpu_ != nullptr ? gpu::make_backend(*gpu_, options.precision) : nullptr) {
  if (gpu_ == nullptr) return;
  host_ = std::make_unique<Devices>(LoadOptions{.memory_limit = options.memory_limit}, workers_);
}

Graph Devices::prepare(Graph graph, Evaluator evaluator) {
  const std::lock_guard lock(mutex_);  // A run may prepare a graph while another binds one.
  Backend& backend = accelerator_ ? *accelerator_ : *cpu_;
  return passes::with_bodies(std::move(graph), [&](Graph part) {
    part = backend.prepare(passes::move_slice_offsets(std::move(part), evaluator));
    return passes::fold_constants(part, evaluator);
  });
}

std::unique_ptr<Program> Devices::compile(const Graph& graph) {
  for (const Node& node : graph.nodes) {
    // Binding has removed those that hold.
    if (const auto* check = node.op.as<op::Check>())
      throw node.blame(Error(check->kind, check->message));
  }
  const std::lock_guard lock(mutex_);
  if (!accelerator_) return cpu_->compile(graph);
  // A model in float64 asks for its precision, which only the CPU has, and so is not refused.
  const bool is_double = std::ranges::any_of(
      graph.values, [](const ValueInfo& value) { return value.type.dtype == DType::float64; });
  for (const Node& node : graph.nodes) {
    if (graph.type(node.outputs[0]).shape->count() == 0) continue;
    const bool on_gpu = accelerator_->claims(graph, node);
    if (on_gpu || !is_double) (on_gpu ? has_gpu_work_ : has_cpu_work_) = true;
  }
  return partition(graph, *accelerator_, *cpu_);
}

void Devices::require_gpu_work() const {
  if (!has_cpu_work_ || has_gpu_work_) return;
  fail(Error::Kind::device, "the GPU can run no step of this model, which needs the device cpu");
}

}  // namespace forerun
