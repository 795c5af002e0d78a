// Shares a bound graph between an accelerator and the CPU.
#pragma once

#include <memory>

#include "backends/backend.h"

namespace forerun {

// The accelerator gets the nodes that it claims, in as few runs as their order allows.
std::unique_ptr<Program> partition(const Graph& graph, Backend& accelerator, Backend& cpu);

}  // namespace forerun
