// Runs a decoder as one plan on a GPU, which keeps a copy of the caches.
#pragma once

#include <memory>

#include "runtime/stage.h"

namespace forerun {

// `staged` runs the graph with its attention on the host. It is the result if the graph is no such
// decoder, and is left the runs that the GPU cannot take.
std::unique_ptr<Stage> with_resident_caches(const Graph& graph, std::unique_ptr<Stage> staged,
                                            Devices& devices);

}  // namespace forerun
