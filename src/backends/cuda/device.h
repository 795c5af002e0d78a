// The GPUs that CUDA reaches.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

namespace forerun::gpu {
class Device;
}

namespace forerun::cuda {

// In the order of the driver. Throws a device error that says why if there is none.
std::vector<std::string> device_names();
std::unique_ptr<gpu::Device> open_device(size_t index);

}  // namespace forerun::cuda
