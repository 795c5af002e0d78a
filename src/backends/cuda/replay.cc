#include "backends/cuda/replay.h"

#include <cstring>
#include <utility>

#include "backends/cuda/compiler.h"
#include "backends/cuda/routines.h"

namespace forerun::cuda {
namespace {

using Events = std::vector<Owned<CUevent>>;

class Replay final : public gpu::Executable {
 public:
  Replay(Context& context, const gpu::Plan& plan, LoadedKernels kernels)
      : context_(context),
        plan_(plan),
        kernels_(std::move(kernels)),
        arena_(context, plan.arena_bytes) {
    load_routines();
    graph_ = record({});
  }

  void run(std::span<const void* const> inputs, std::span<void* const> outputs,
           std::span<double> milliseconds) override {
    const std::lock_guard lock(mutex_);
    const Current current(context_.handle);
    if (!milliseconds.empty() && !timed_graph_) record_timed();
    for (size_t index = 0; index < inputs.size(); ++index) {
      start_copy(address(*plan_.inputs[index]), inputs[index], plan_.inputs[index]->bytes());
    }
    driver().replay((milliseconds.empty() ? graph_ : timed_graph_).get(), thread_stream());
    for (size_t index = 0; index < outputs.size(); ++index) {
      start_copy(outputs[index], address(*plan_.outputs[index]), plan_.outputs[index]->bytes());
    }
    driver().wait(thread_stream());
    for (size_t index = 0; index < milliseconds.size(); ++index) {
      float elapsed = 0;
      driver().elapsed(&elapsed, events_[index].get(), events_[index + 1].get());
      milliseconds[index] = elapsed;
    }
  }

 private:
  void* address(const gpu::Buffer& buffer) const {
    const Allocation& memory =
        buffer.memory ? static_cast<const Allocation&>(*buffer.memory) : arena_;
    return memory.data() + buffer.offset;
  }

  // A library loads and allocates in its first call, which it cannot do while being recorded.
  void load_routines() {
    const std::lock_guard lock(context_.mutex);
    for (size_t index = 0; index < kernels_.size(); ++index) {
      if (!kernels_[index]) launch(index, false);
    }
    driver().wait(context_.recording);
  }

  void launch(size_t index, bool overlaps) const {
    const gpu::Step& step = plan_.steps[index];
    std::vector<void*> addresses;
    for (const gpu::Binding& binding : step.bindings) addresses.push_back(address(*binding.buffer));
    if (step.routine)
      return static_cast<const Routine&>(*step.routine).launch(addresses, context_.recording);

    std::vector<int32_t> parameter = step.uniforms;
    parameter.resize(step.uniforms.size() + round_up(2 * std::ssize(addresses), 4));
    std::memcpy(&parameter[step.uniforms.size()], static_cast<const void*>(addresses.data()),
                addresses.size() * sizeof(void*));
    void* parameters[] = {parameter.data()};
    CUlaunchAttribute overlap{CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION};
    overlap.value.programmaticStreamSerializationAllowed = 1;
    const CUlaunchConfig launch{static_cast<unsigned>(step.groups),
                                1,
                                1,
                                static_cast<unsigned>(step.threads),
                                1,
                                1,
                                0,
                                context_.recording,
                                &overlap,
                                overlaps ? 1U : 0U};
    driver().launch(&launch, kernels_[index]->function, parameters, nullptr);
  }

  // With events, one is recorded before each step and after the last.
  Owned<CUgraphExec> record(const Events& events) const {
    const std::lock_guard lock(context_.mutex);
    const bool overlaps = events.empty() && context_.capability >= overlapping_capability;
    CUgraph graph = nullptr;
    driver().begin_capture(context_.recording, CU_STREAM_CAPTURE_MODE_RELAXED);
    try {
      for (size_t index = 0; index <= kernels_.size(); ++index) {
        if (!events.empty())
          driver().record(events[index].get(), context_.recording, CU_EVENT_RECORD_EXTERNAL);
        if (index < kernels_.size()) launch(index, overlaps && index > 0);
      }
    } catch (...) {
      if (driver().end_capture.unchecked(context_.recording, &graph) == CUDA_SUCCESS)
        driver().destroy_graph.unchecked(graph);
      throw;
    }
    driver().end_capture(context_.recording, &graph);
    const Owned<CUgraph> recorded =
        own(context_.handle, graph, [](CUgraph it) { driver().destroy_graph.unchecked(it); });
    CUgraphExec executable = nullptr;
    driver().instantiate(&executable, graph, 0);
    return own(context_.handle, executable,
               [](CUgraphExec it) { driver().destroy_replay.unchecked(it); });
  }

  void record_timed() {
    while (events_.size() <= kernels_.size()) {
      CUevent event = nullptr;
      driver().make_event(&event, CU_EVENT_DEFAULT);
      events_.push_back(
          own(context_.handle, event, [](CUevent it) { driver().destroy_event.unchecked(it); }));
    }
    timed_graph_ = record(events_);
  }

  Context& context_;
  const gpu::Plan& plan_;
  LoadedKernels kernels_;
  Allocation arena_;
  Events events_;
  Owned<CUgraphExec> graph_;
  Owned<CUgraphExec> timed_graph_;
  std::mutex mutex_;
};

}  // namespace

std::unique_ptr<gpu::Executable> make_replay(Context& context, const gpu::Plan& plan,
                                             LoadedKernels kernels) {
  return std::make_unique<Replay>(context, plan, std::move(kernels));
}

}  // namespace forerun::cuda
