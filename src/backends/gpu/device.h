// What a GPU's driver must provide. All else is common to OpenGL ES and CUDA.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "backends/gpu/ops/product.h"
#include "backends/gpu/plan.h"
#include "core/function.h"

namespace forerun::gpu {

// The limits that kernels must keep to, and the sizes that they are shaped by.
struct Traits {
  std::string kind;  // "gl" or "cuda"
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

// All but 64 of the registers of each of 256 threads, which then fill a multiprocessor.
inline constexpr int64_t nvidia_spare_registers = 256 * 192;

// Throws a device error if a buffer cannot be so large.
void check_size(DType dtype, int64_t count, const Traits& traits);

// An allocation on the device.
class Memory {
 public:
  virtual ~Memory() = default;
};

// activation(a b + bias + residual), with all four and the result stored in one type.
struct FusedProduct {
  Product product;
  DType dtype = DType::float32;
  bool has_residual = false;
  Function activation;
};

// A vendor's code for a `FusedProduct`.
class Routine {
 public:
  enum Operand : uint8_t { a, b, bias, result, workspace, residual };  // A step's bindings.

  virtual ~Routine() = default;

  std::string name;
  bool activates = false;     // If not, the caller applies the activation.
  bool transposes_b = false;  // Whether it wants b as [columns, depth].
  size_t workspace_bytes = 0;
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

// Device memory that has addresses, as CUDA's has. An `Executable` takes them for the host's.
class AddressSpace {
 public:
  virtual ~AddressSpace() = default;

  virtual int device_number() const = 0;
  virtual std::shared_ptr<void> allocate(size_t bytes) = 0;
  // Either address may be the host's.
  virtual void copy(void* to, const void* from, size_t bytes) = 0;
};

// One GPU, shared by all models of the process. Any thread may call it.
class Device {
 public:
  virtual ~Device() = default;

  virtual const Traits& traits() const = 0;
  // `size` bytes of memory that start with `bytes`.
  virtual std::shared_ptr<const Memory> upload(std::span<const std::byte> bytes, size_t size) = 0;
  // Changes the start of memory that no run is using.
  virtual void write(const Memory& memory, std::span<const std::byte> bytes) = 0;
  // Null where a generated kernel does the product as well or better.
  virtual std::shared_ptr<const Routine> find_routine(const FusedProduct& /*product*/) {
    return nullptr;
  }
  // The plan must outlive the result.
  virtual std::unique_ptr<Executable> load(const Plan& plan) = 0;
  virtual AddressSpace* address_space() { return nullptr; }
};

}  // namespace forerun::gpu
