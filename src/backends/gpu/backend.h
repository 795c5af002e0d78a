// The back end of any GPU.
#pragma once

#include <memory>

#include "backends/backend.h"
#include "forerun/load_options.h"

namespace forerun::gpu {

class Device;

std::unique_ptr<Backend> make_backend(Device& device, Precision precision);

}  // namespace forerun::gpu
