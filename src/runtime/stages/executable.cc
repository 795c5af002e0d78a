// Splits a graph into stages where a shape depends on data or an op is hosted, and runs them.

#include <algorithm>
#include <unordered_map>

#include "core/fail.h"
#include "core/stack_memory.h"
#include "core/tensor/elements.h"
#include "graph/ops/cached_attention.h"
#include "graph/ops/control.h"
#include "graph/ops/movement.h"
#include "kernels/movement/tensor_copies.h"
#include "runtime/gpu/resident_decoder.h"
#include "runtime/pieces.h"
#include "runtime/stage.h"

namespace forerun {
namespace {

// By value, the inputs of a decoder that its first queries do not depend on: its mask and its past.
// Their shapes change with each token, so what reads them gets a small segment of its own.
std::vector<bool> find_growing_inputs(const Graph& graph) {
  std::vector<bool> feeds_queries(graph.values.size()), grows(graph.values.size());
  const auto first = std::ranges::find_if(
      graph.nodes, [](const Node& node) { return node.op.is<op::CachedAttention>(); });
  if (first == graph.nodes.end()) return grows;
  feeds_queries[first->inputs[op::CachedAttention::query]] = true;
  for (auto node = std::make_reverse_iterator(first); node != graph.nodes.rend(); ++node) {
    if (std::ranges::none_of(node->outputs, [&](ValueId output) { return feeds_queries[output]; }))
      continue;
    for (const ValueId input : node->inputs) {
      if (input != no_value) feeds_queries[input] = true;
    }
  }
  for (const ValueId input : graph.inputs) grows[input] = !feeds_queries[input];
  return grows;
}

// Segments have even levels and hosted nodes odd ones. A node whose parameter is computed from
// data, and not from shapes alone, goes into a later segment than that parameter.
std::vector<int> stage_levels(const Graph& graph) {
  std::vector<int> levels;
  std::vector<bool> from_shapes(graph.nodes.size());
  const std::vector<bool> grows = find_growing_inputs(graph);
  for (const Node& node : graph.nodes) {
    int level = 0;
    bool early =
        (node.op.folding() != Folding::never && !node.op.hosted()) || node.op.is<op::Deferred>();
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      if (node.inputs[index] == no_value) continue;
      const ValueInfo& input = graph.values[node.inputs[index]];
      if (input.producer < 0) {
        early = early && input.literal.allocated();
        if (grows[node.inputs[index]]) level = std::max(level, 2);
        continue;
      }
      const bool is_data = !from_shapes[input.producer];
      const int source = levels[input.producer];
      const bool waits = source % 2 == 1 || (is_data && node.op.is_parameter(index));
      level = std::max(level, waits ? source / 2 * 2 + 2 : source);
      early = early && !is_data;
    }
    from_shapes[levels.size()] = early || node.op.is<op::ShapeOf>();
    levels.push_back(node.op.hosted() ? level + 1 : level);
  }
  return levels;
}

class Executable final : public Stage {
 public:
  Executable(const Graph& graph, std::span<const int> levels, Devices& devices)
      : caches_(devices.caches()) {
    std::unordered_map<ValueId, Slot> slots;
    const auto slots_of = [&](const std::vector<ValueId>& values) {
      std::vector<Slot> found;
      for (const ValueId value : values) {
        const auto [entry, is_new] = slots.try_emplace(value, slots.size());
        if (is_new) literals_.push_back(value == no_value ? Tensor() : graph.values[value].literal);
        found.push_back(entry->second);
      }
      return found;
    };
    slots_of(graph.inputs);  // So input i has slot i.
    for (Piece& piece : cut_by_level(graph, levels)) {
      if (piece.level % 2 == 0) {
        calls_.push_back({make_segment(std::move(piece.graph), devices), slots_of(piece.inputs),
                          slots_of(piece.outputs)});
        continue;
      }
      for (size_t index = 0; index < levels.size(); ++index) {
        if (levels[index] != piece.level) continue;
        const Node& node = graph.nodes[index];
        calls_.push_back(
            {make_hosted(graph, node, devices), slots_of(node.inputs), slots_of(node.outputs)});
      }
    }
    outputs_ = slots_of(graph.outputs);

    // A slot's last reader may take its tensor, unless that call reads it twice.
    std::vector<bool> read_later(literals_.size());
    for (const Slot slot : outputs_) read_later[slot] = true;
    for (auto call = calls_.rbegin(); call != calls_.rend(); ++call) {
      for (const Slot slot : call->inputs) {
        call->is_last.push_back(!read_later[slot] &&
                                std::count(call->inputs.begin(), call->inputs.end(), slot) == 1);
      }
      for (const Slot slot : call->inputs) read_later[slot] = true;
    }
  }

  void run(Inputs inputs, Results results, Run& run) const override {
    StackMemory<4096> memory;
    auto slots = memory.vector<Input>(literals_.size());
    auto held = memory.vector<Tensor>(literals_.size() - inputs.size());
    for (size_t slot = 0; slot < slots.size(); ++slot) {
      slots[slot] = slot < inputs.size() ? inputs[slot] : Input{&literals_[slot]};
    }
    auto given = memory.vector<Input>(0);
    auto taken = memory.vector<Tensor*>(0);
    for (const Call& call : calls_) {
      given.resize(call.inputs.size());
      taken.resize(call.outputs.size());
      for (size_t i = 0; i < given.size(); ++i) {
        const Input& slot = slots[call.inputs[i]];
        given[i] = {slot.tensor, call.is_last[i] ? slot.spare : nullptr};
      }
      for (size_t i = 0; i < taken.size(); ++i) {
        taken[i] = &held[call.outputs[i] - inputs.size()];
        slots[call.outputs[i]] = {taken[i], taken[i]};
      }
      call.stage->run(given, taken, run);
      for (const Input& input : given) input.release();
    }
    for (size_t i = 0; i < results.size(); ++i) {
      const Tensor& result = *slots[outputs_[i]].tensor;
      const bool stays =
          result.is_contiguous() || (!results[i]->allocated() && caches_.holds(result));
      deliver(stays ? result : kernels::dense(result, run.workers), *results[i]);
    }
    for (const Input& input : inputs) input.release();
  }

 private:
  using Slot = size_t;
  struct Call {
    std::unique_ptr<Stage> stage;
    std::vector<Slot> inputs;
    std::vector<Slot> outputs;
    std::vector<bool> is_last;  // By input.
  };

  const cpu::KvCaches& caches_;
  std::vector<Tensor> literals_;  // By slot. Most are not allocated.
  std::vector<Call> calls_;
  std::vector<Slot> outputs_;
};

}  // namespace

std::unique_ptr<Stage> make_executable(const Graph& graph, Devices& devices) {
  const std::vector<int> levels = stage_levels(graph);
  // An input that goes unread must not be part of a plan's key if its shape may vary.
  const std::vector<int> uses = graph.use_counts();
  const auto is_text = [&](ValueId value) { return graph.type(value).dtype == DType::string; };
  const bool plain =
      std::ranges::none_of(graph.inputs, is_text) && std::ranges::none_of(graph.outputs, is_text) &&
      std::all_of(levels.begin(), levels.end(), [](int level) { return level == 0; }) &&
      std::all_of(graph.inputs.begin(), graph.inputs.end(),
                  [&](ValueId input) { return uses[input] > 0 || graph.type(input).is_static(); });
  if (plain && !graph.nodes.empty()) return make_segment(graph, devices);
  auto staged = std::make_unique<Executable>(graph, levels, devices);
  if (devices.gpu() == nullptr) return staged;
  return with_resident_caches(graph, std::move(staged), devices);
}

void make_room(const Type& type, Tensor& result) {
  if (!result.allocated()) {
    result = Tensor(type.dtype, *type.shape);
  } else if (result.dtype() != type.dtype || result.shape() != *type.shape) {
    misuse("a tensor given for an output is {}, expected {}", Type::of(result), type);
  } else if (!result.is_contiguous()) {
    misuse("a tensor given for an output is not contiguous");
  }
}

void deliver(Tensor tensor, Tensor& result) {
  if (!result.allocated()) {
    result = std::move(tensor);
    return;
  }
  make_room(Type::of(tensor), result);
  copy_elements(tensor, result);
}

}  // namespace forerun
