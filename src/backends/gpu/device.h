// What a GPU's driver must provide. All else is independent of it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "backends/gpu/plan.h"

namespace forerun::gpu {

// The limits that kernels must keep to, and the sizes that they are shaped by.
struct Traits {
  std::string kind;  // As profiles name it: "gl".
  int most_threads = 128;
  int most_bindings = 4;
  int64_t shared_bytes = 16384;
  size_t most_buffer_bytes = size_t{1} << 27;
  size_t alignment = 256;
  // Passes through all loops together, for one thread of one launch.
  int64_t most_iterations = int64_t{1} << 22;
  // Floats that a group with a core to itself can keep in registers.
  int64_t spare_registers = 8192;
  int cores = 16;
};

// An allocation on the device.
class Memory {
 public:
  virtual ~Memory() = default;
};

// A plan with its arena and its compiled kernels. Runs from several threads take turns.
class Executable {
 public:
  virtual ~Executable() = default;

  // Fills the plan's inputs, runs its steps and copies its outputs out. Unless `milliseconds` is
  // empty, it gets the time of each step.
  virtual void run(std::span<const void* const> inputs, std::span<void* const> outputs,
                   std::span<double> milliseconds) = 0;
};

// One GPU, shared by all models of the process. Any thread may call it.
class Device {
 public:
  virtual ~Device() = default;

  virtual const Traits& traits() const = 0;
  // `size` bytes of memory that start with `bytes`.
  virtual std::shared_ptr<const Memory> upload(std::span<const std::byte> bytes, size_t size) = 0;
  // The plan must outlive the result.
  virtual std::unique_ptr<Executable> load(const Plan& plan) = 0;
};

}  // namespace forerun::gpu
