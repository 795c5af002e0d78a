// Runs a plan as one CUDA graph.
#pragma once

#include <memory>
#include <vector>

#include "backends/cuda/context.h"

namespace forerun::cuda {

struct LoadedKernel {
  Owned<CUmodule> module;
  CUfunction function = nullptr;
};
// One for each step, and null where the step calls a routine.
using LoadedKernels = std::vector<std::shared_ptr<const LoadedKernel>>;

// The context must be current.
std::unique_ptr<gpu::Executable> make_replay(Context& context, const gpu::Plan& plan,
                                             LoadedKernels kernels);

}  // namespace forerun::cuda
