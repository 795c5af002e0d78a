// The functions of NVIDIA's driver that the back end calls, and owners for what they make.
#pragma once

#include <cuda.h>

#include <bit>
#include <cstddef>
#include <memory>
#include <type_traits>

#include "backends/gpu/device.h"
#include "platform/shared_library.h"

namespace forerun::cuda {

// Throws a device error unless the call succeeded.
void check(CUresult result, const char* call);

// A function whose result is checked.
template <class Signature>
struct Call : Symbol<Signature> {
  using Symbol<Signature>::Symbol;
  template <class... Args>
  void operator()(Args... args) const {
    check(unchecked(args...), this->name());
  }
  template <class... Args>
  CUresult unchecked(Args... args) const {
    return Symbol<Signature>::operator()(args...);
  }
};

struct Driver {
  // Throws a device error that says what is missing.
  static const Driver& get();

  SharedLibrary library;
  Symbol<decltype(cuGetErrorString)> error_text{library, "cuGetErrorString"};
  Call<decltype(cuDeviceGetCount)> device_count{library, "cuDeviceGetCount"};
  Call<decltype(cuDeviceGet)> get_device{library, "cuDeviceGet"};
  Call<decltype(cuDeviceGetName)> device_name{library, "cuDeviceGetName"};
  Call<decltype(cuDeviceGetAttribute)> attribute{library, "cuDeviceGetAttribute"};
  Call<decltype(cuDevicePrimaryCtxRetain)> retain_context{library, "cuDevicePrimaryCtxRetain"};
  Call<decltype(cuCtxPushCurrent)> push_context{library, "cuCtxPushCurrent_v2"};
  Call<decltype(cuCtxPopCurrent)> pop_context{library, "cuCtxPopCurrent_v2"};

  Call<decltype(cuMemAlloc)> allocate{library, "cuMemAlloc_v2"};
  Call<decltype(cuMemFree)> free{library, "cuMemFree_v2"};
  Call<decltype(cuMemPoolCreate)> make_pool{library, "cuMemPoolCreate"};
  Call<decltype(cuMemPoolSetAttribute)> set_pool{library, "cuMemPoolSetAttribute"};
  Call<decltype(cuMemAllocFromPoolAsync)> borrow{library, "cuMemAllocFromPoolAsync"};
  Call<decltype(cuMemFreeAsync)> give_back{library, "cuMemFreeAsync"};
  Call<decltype(cuMemcpyAsync)> copy{library, "cuMemcpyAsync"};

  Call<decltype(cuModuleLoadData)> load_module{library, "cuModuleLoadData"};
  Call<decltype(cuModuleUnload)> unload_module{library, "cuModuleUnload"};
  Call<decltype(cuModuleGetFunction)> find_function{library, "cuModuleGetFunction"};
  Call<decltype(cuLaunchKernelEx)> launch{library, "cuLaunchKernelEx"};

  Call<decltype(cuStreamCreate)> make_stream{library, "cuStreamCreate"};
  Call<decltype(cuStreamSynchronize)> wait{library, "cuStreamSynchronize"};
  Call<decltype(cuStreamBeginCapture)> begin_capture{library, "cuStreamBeginCapture_v2"};
  Call<decltype(cuStreamEndCapture)> end_capture{library, "cuStreamEndCapture"};
  Call<decltype(cuGraphInstantiateWithFlags)> instantiate{library, "cuGraphInstantiateWithFlags"};
  Call<decltype(cuGraphDestroy)> destroy_graph{library, "cuGraphDestroy"};
  Call<decltype(cuGraphExecDestroy)> destroy_replay{library, "cuGraphExecDestroy"};
  Call<decltype(cuGraphLaunch)> replay{library, "cuGraphLaunch"};

  Call<decltype(cuEventCreate)> make_event{library, "cuEventCreate"};
  Call<decltype(cuEventDestroy)> destroy_event{library, "cuEventDestroy_v2"};
  Call<decltype(cuEventRecordWithFlags)> record{library, "cuEventRecordWithFlags"};
  Call<decltype(cuEventElapsedTime)> elapsed{library, "cuEventElapsedTime"};
};

inline const Driver& driver() { return Driver::get(); }

// Makes a context current while it lives, and then brings back the host program's own.
class Current {
 public:
  explicit Current(CUcontext context) { driver().push_context(context); }
  ~Current() {
    CUcontext context = nullptr;
    driver().pop_context.unchecked(&context);
  }
  Current(const Current&) = delete;
  Current& operator=(const Current&) = delete;
};

// A handle of one of NVIDIA's libraries that destroys itself.
template <class Handle>
using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

// Any thread may destroy it. Once the context has failed or gone, there is nothing left to free.
template <class Handle, class Destroy>
Owned<Handle> own(CUcontext context, Handle handle, Destroy destroy) {
  return {handle, [=](Handle owned) {
            if (driver().push_context.unchecked(context) != CUDA_SUCCESS) return;
            destroy(owned);
            CUcontext popped = nullptr;
            driver().pop_context.unchecked(&popped);
          }};
}

// The driver tells host memory from a device's by its address.
inline CUdeviceptr address_of(const void* memory) { return reinterpret_cast<CUdeviceptr>(memory); }
inline std::byte* memory_at(CUdeviceptr address) { return std::bit_cast<std::byte*>(address); }

}  // namespace forerun::cuda
