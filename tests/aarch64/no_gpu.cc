// Stands in for the GPU back ends, which the cross build leaves out.

#include "backends/gpu/backend.h"
#include "core/fail.h"
#include "runtime/gpus.h"

namespace forerun {

gpu::Device& open_gpu(std::string_view name) { unsupported("this build has no device {}", name); }

std::unique_ptr<Backend> gpu::make_backend(Device& /*device*/, Precision /*precision*/) {
  unsupported("this build has no GPU");
}

}  // namespace forerun
