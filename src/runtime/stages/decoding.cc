#include "runtime/stages/decoding.h"

#include <algorithm>
#include <mutex>

#include "backends/cpu/backend.h"
#include "backends/cpu/language/cached_attention.h"
#include "core/stopwatch.h"
#include "passes/language/last_step.h"

namespace forerun {
namespace {

class CachedAttention final : public Stage {
 public:
  CachedAttention(const Node& node, Devices& devices)
      : node_{node.op, {}, {}, node.layer}, caches_(devices.caches()) {}

  void run(Inputs inputs, Results results, Run& run) const override try {
    run.check();
    const Stopwatch stopwatch;
    cpu::AttentionOperands operands;
    for (size_t index = 0; index < inputs.size(); ++index)
      operands.at(index) = inputs[index].take();
    std::array computed = cpu::attend_with_cache(*node_.op.as<op::CachedAttention>(),
                                                 std::move(operands), caches_, run.workers);
    for (size_t index = 0; index < results.size(); ++index)
      *results[index] = std::move(computed[index]);
    if (run.profile != nullptr) {
      run.profile->push_back({node_.layer ? node_.layer->name : "", std::string(node_.op.name()),
                              "cpu", stopwatch.ms()});
    }
  } catch (const Error& error) {
    throw node_.blame(error);
  }

 private:
  Node node_;
  cpu::KvCaches& caches_;
};

class LastLogits final : public Stage {
 public:
  LastLogits(Graph graph, size_t logits, Devices& devices)
      : graph_(std::move(graph)), logits_(logits), devices_(devices) {}

  void run(Inputs inputs, Results results, Run& run) const override {
    {
      const std::lock_guard lock(mutex_);
      if (!stage_)
        stage_ = make_executable(passes::keep_last_step(graph_, logits_, cpu::evaluate), devices_);
    }
    stage_->run(inputs, results, run);
  }

 private:
  Graph graph_;
  size_t logits_;
  Devices& devices_;
  mutable ForkSafeMutex mutex_{ForkSafeMutex::Policy::abandoned};
  mutable std::unique_ptr<Stage> stage_;
};

}  // namespace

std::unique_ptr<Stage> make_cached_attention(const Node& node, Devices& devices) {
  return std::make_unique<CachedAttention>(node, devices);
}

std::unique_ptr<Stage> make_last_logits(const Graph& graph, std::span<const TensorInfo> outputs,
                                        Devices& devices) {
  const size_t logits = std::ranges::find(outputs, "logits", &TensorInfo::name) - outputs.begin();
  if (logits == outputs.size()) return nullptr;
  const Type& type = graph.type(graph.outputs[logits]);
  if (type.shape && type.shape->rank() != 3) return nullptr;
  return std::make_unique<LastLogits>(graph, logits, devices);
}

}  // namespace forerun
