// The CUDA back end of a build that has none.
#include "backends/cuda/device.h"

#include "backends/gpu/device.h"
#include "core/fail.h"

namespace forerun::cuda {
namespace {

[[noreturn]] void refuse() {
  fail(Error::Kind::device, "this Forerun was built without the CUDA toolkit and cuDNN");
}

}  // namespace

std::vector<std::string> device_names() { refuse(); }
std::unique_ptr<gpu::Device> open_device(size_t /*index*/) { refuse(); }

}  // namespace forerun::cuda
