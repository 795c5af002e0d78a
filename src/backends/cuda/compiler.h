// Makes CUDA C++ of a step, and machine code of that.
#pragma once

#include <string>
#include <vector>

#include "backends/gpu/plan.h"

namespace forerun::cuda {

// The kernel is `step`. Its one parameter holds the uniforms, then the address of each binding, and
// is padded to a multiple of 16 bytes.
std::string kernel_source(const gpu::Step& step);

// The cubin of each source, for a compute capability such as 90. They are kept on disk.
std::vector<std::string> compile(const std::vector<std::string>& sources, int capability);

// From this capability on, a kernel may be set up while the one before it is still running.
inline constexpr int overlapping_capability = 90;

}  // namespace forerun::cuda
