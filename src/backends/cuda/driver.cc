#include "backends/cuda/driver.h"

#include "core/fail.h"

namespace forerun::cuda {
namespace {

SharedLibrary start_driver() {
  SharedLibrary library("libcuda.so.1", "NVIDIA's driver");
  int version = 0;
  Symbol<decltype(cuDriverGetVersion)>{library, "cuDriverGetVersion"}(&version);
  // Within a major version, a driver serves newer toolkits too.
  if (version / 1000 < CUDA_VERSION / 1000) {
    fail(Error::Kind::device,
         "NVIDIA's driver is too old: it has CUDA {}.{}, expected {}.0 or later", version / 1000,
         version % 1000 / 10, CUDA_VERSION / 1000);
  }
  const CUresult result = Symbol<decltype(cuInit)>{library, "cuInit"}(0);
  if (result == CUDA_ERROR_NO_DEVICE) fail(Error::Kind::device, "NVIDIA's driver finds no GPU");
  if (result != CUDA_SUCCESS) {
    fail(Error::Kind::device, "NVIDIA's driver does not start: error {}", static_cast<int>(result));
  }
  return library;
}

}  // namespace

const Driver& Driver::get() {
  static const Driver* const loaded = new Driver{start_driver()};
  return *loaded;
}

void check(CUresult result, const char* call) {
  if (result == CUDA_SUCCESS) return;
  if (result == CUDA_ERROR_OUT_OF_MEMORY) fail(Error::Kind::device, "the GPU is out of memory");
  const char* text = nullptr;
  driver().error_text(result, &text);
  fail(Error::Kind::device, "{} failed: {}", call, text != nullptr ? text : "unknown error");
}

}  // namespace forerun::cuda
