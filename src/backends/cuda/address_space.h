// The memory of the GPU tensors that a model gives its caller.
#pragma once

#include <algorithm>
#include <cstdint>

#include "backends/cuda/context.h"

namespace forerun::cuda {

// A pool makes an output cost about a microsecond, where a plain allocation waits for the device.
class PooledSpace final : public gpu::AddressSpace {
 public:
  // The context must be current.
  PooledSpace(const Context& context, int number) : context_(context), number_(number) {
    CUmemPoolProps properties{CU_MEM_ALLOCATION_TYPE_PINNED};
    properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, {number}};
    driver().make_pool(&pool_, &properties);
    cuuint64_t kept_bytes = 256 << 20;
    driver().set_pool(pool_, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &kept_bytes);
  }

  int device_number() const override { return number_; }

  std::shared_ptr<void> allocate(size_t bytes) override {
    const Current current(context_.handle);
    CUdeviceptr address = 0;
    driver().borrow(&address, std::max<size_t>(bytes, 1), pool_, thread_stream());
    return own(context_.handle, memory_at(address), [](void* memory) {
      driver().give_back.unchecked(address_of(memory), CU_STREAM_LEGACY);
    });
  }

  void copy(void* to, const void* from, size_t bytes) override {
    const Current current(context_.handle);
    start_copy(to, from, bytes);
    driver().wait(thread_stream());
  }

 private:
  const Context& context_;
  int number_;
  CUmemoryPool pool_ = nullptr;
};

}  // namespace forerun::cuda
