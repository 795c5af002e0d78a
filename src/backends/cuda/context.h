// One NVIDIA GPU, as the plans that run on it share it.
#pragma once

#include <cstddef>
#include <memory>
#include <mutex>

#include "backends/cuda/driver.h"

namespace forerun::cuda {

// Runs and copies go to the calling thread's own stream. It waits for the legacy default stream,
// which is how a GPU tensor of another library is known to be ready.
inline CUstream thread_stream() { return CU_STREAM_PER_THREAD; }

// Between any two addresses, on the host or on the device.
inline void start_copy(void* to, const void* from, size_t bytes) {
  if (bytes > 0) driver().copy(address_of(to), address_of(from), bytes, thread_stream());
}

struct Context {
  CUcontext handle = nullptr;  // The primary one, which other libraries in the process use too.
  int capability = 0;
  // Graphs are recorded on this stream, and libraries called, only under the mutex.
  CUstream recording = nullptr;
  std::mutex mutex;
};

class Allocation final : public gpu::Memory {
 public:
  // The context must be current.
  Allocation(const Context& context, size_t size) {
    CUdeviceptr address = 0;
    driver().allocate(&address, size);
    memory_ = own(context.handle, memory_at(address),
                  [](std::byte* memory) { driver().free.unchecked(address_of(memory)); });
  }

  std::byte* data() const { return memory_.get(); }

 private:
  Owned<std::byte*> memory_;
};

}  // namespace forerun::cuda
