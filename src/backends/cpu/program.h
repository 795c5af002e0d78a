// A list of CPU steps with the places of their buffers.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "backends/backend.h"
#include "backends/cpu/grain.h"
#include "backends/cpu/lowering.h"
#include "backends/cpu/weights.h"
#include "platform/fork.h"

namespace forerun::cpu {

// The working memory of a model's runs: as many blocks as have been in use at once.
class ArenaPool {
 public:
  struct Arena {
    std::shared_ptr<std::byte> memory;
    size_t bytes = 0;
    int small_uses = 0;  // In a row, that needed much less than it has.
  };

  Arena take(size_t bytes);
  void give_back(Arena arena);

 private:
  ForkSafeMutex mutex_;
  std::vector<Arena> idle_;
};

// What the programs of one model share.
struct Resources {
  Workers workers;
  size_t memory_limit = 0;
  ArenaPool arenas;
  WeightMemory weights;
};

struct Step {
  std::function<void(const Frame&)> run;
  std::shared_ptr<const Layer> layer;
  std::string label;
  double flops = 0;
};

struct CpuProgram final : Program {
  // The regions of a `Placement`. The run's inputs follow these, and then its outputs.
  enum Region : uint8_t { absolute, arena, first_input };

  explicit CpuProgram(Resources& shared) : resources(shared) {}

  void run(std::span<const void* const> inputs, std::span<void* const> outputs,
           Run& run) const override;

  Resources& resources;
  mutable Grain grain;
  std::vector<Step> steps;
  std::vector<Placement> placements;
  std::vector<Tensor> literals;
  std::vector<std::shared_ptr<const void>> kept;
  size_t arena_bytes = 0;
};

}  // namespace forerun::cpu
