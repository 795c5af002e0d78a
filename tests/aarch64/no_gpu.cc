// Stands in for the GPU back ends, which the cross build leaves out.

#include "backends/gpu/backend.h"
#include "core/fail.h"
#include "runtime/gpu/resident_decoder.h"
#include "runtime/gpus.h"

namespace forerun {

gpu::Device& open_gpu(std::string_view name) { unsupported("this build has no device {}", name); }

std::unique_ptr<Backend> gpu::make_backend(Device& /*device*/, Precision /*precision*/) {
  unsupported("this build has no GPU");
}

std::unique_ptr<Stage> with_resident_caches(const Graph& /*graph*/, std::unique_ptr<Stage> staged,
                                            Devices& /*devices*/) {
  return staged;
}

}  // namespace forerun
