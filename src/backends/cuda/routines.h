// Products by NVIDIA's libraries, each of which is loaded when it is first wanted.
#pragma once

#include <memory>
#include <span>

#include "backends/cuda/driver.h"

namespace forerun::cuda {

class Routine : public gpu::Routine {
 public:
  // The operands are in the order of `Operand`.
  virtual void launch(std::span<void* const> operands, CUstream stream) const = 0;
};

// One device's handle on a library. It and its routines are called from one thread at a time, with
// the device's context current.
class Library {
 public:
  virtual ~Library() = default;
  // By the library's heuristics and not by timing, so that the choice is the same in every process.
  // Null if it has nothing for the product.
  virtual std::shared_ptr<const Routine> find(const gpu::FusedProduct& product) = 0;
};

// For one product of dense matrices.
std::unique_ptr<Library> open_cublas();
// For a convolution of one group.
std::unique_ptr<Library> open_cudnn();

}  // namespace forerun::cuda
