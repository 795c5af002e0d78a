// Working memory for a kernel that runs on several threads.
#pragma once

#include "core/function_ref.h"

namespace forerun::kernels {

// Gives the memory of one part of the work: as many floats as the kernel's `scratch_count()`.
using PartScratch = FunctionRef<float*(int part)>;

}  // namespace forerun::kernels
