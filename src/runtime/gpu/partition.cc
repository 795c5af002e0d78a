#include "runtime/gpu/partition.h"

#include <algorithm>
#include <cstring>

#include "runtime/pieces.h"

namespace forerun {
namespace {

// Programs of several devices in a row, which hand their results on through host memory.
class Relay final : public Program {
 public:
  Relay(const Graph& graph, std::vector<Piece> pieces, Backend& accelerator, Backend& cpu)
      : inputs_(graph.inputs), outputs_(graph.outputs), values_(graph.values) {
    for (Piece& piece : pieces) {
      legs_.push_back({(piece.level % 2 == 1 ? accelerator : cpu).compile(piece.graph),
                       std::move(piece.inputs), std::move(piece.outputs)});
    }
  }

  void run(std::span<const void* const> inputs, std::span<void* const> outputs,
           Run& run) const override {
    std::vector<const void*> addresses;
    for (const ValueInfo& value : values_) addresses.push_back(value.literal.data());
    for (size_t i = 0; i < inputs.size(); ++i) addresses[inputs_[i]] = inputs[i];

    std::vector<Tensor> held;
    for (const Leg& leg : legs_) {
      std::vector<const void*> from;
      std::vector<void*> to;
      for (const ValueId input : leg.inputs) from.push_back(addresses[input]);
      for (const ValueId output : leg.outputs) {
        const Type& type = values_[output].type;
        const size_t at = std::find(outputs_.begin(), outputs_.end(), output) - outputs_.begin();
        to.push_back(at < outputs.size() ? outputs[at]
                                         : held.emplace_back(type.dtype, *type.shape).data());
        addresses[output] = to.back();
      }
      leg.program->run(from, to, run);
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      const void* result = addresses[outputs_[i]];
      if (result != outputs[i]) {
        std::memcpy(outputs[i], result, values_[outputs_[i]].type.byte_count());
      }
    }
  }

 private:
  struct Leg {
    std::unique_ptr<Program> program;
    std::vector<ValueId> inputs;
    std::vector<ValueId> outputs;
  };

  std::vector<ValueId> inputs_;
  std::vector<ValueId> outputs_;
  std::vector<ValueInfo> values_;
  std::vector<Leg> legs_;
};

}  // namespace

std::unique_ptr<Program> partition(const Graph& graph, Backend& accelerator, Backend& cpu) {
  // Odd levels are the accelerator's. Each node takes the lowest that its operands allow.
  std::vector<int> levels;
  for (const Node& node : graph.nodes) {
    int level = 0;
    for (const ValueId input : node.inputs) {
      const int32_t producer = input == no_value ? -1 : graph.values[input].producer;
      if (producer >= 0) level = std::max(level, levels[producer]);
    }
    levels.push_back(level + ((level % 2 == 1) != accelerator.claims(graph, node) ? 1 : 0));
  }
  if (!levels.empty() && std::count(levels.begin(), levels.end(), 1) == std::ssize(levels)) {
    return accelerator.compile(graph);
  }
  return std::make_unique<Relay>(graph, cut_by_level(graph, levels), accelerator, cpu);
}

}  // namespace forerun
