// Finds a GPU by its name.
#pragma once

#include <string_view>

namespace forerun {

namespace gpu {
class Device;
}

// "gl", "cuda:1". A GPU stays open for the life of the process, and all models share it.
gpu::Device& open_gpu(std::string_view name);

}  // namespace forerun
