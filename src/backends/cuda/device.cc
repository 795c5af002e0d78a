#include "backends/cuda/device.h"

#include <algorithm>

#include "backends/cuda/address_space.h"
#include "backends/cuda/compiler.h"
#include "backends/cuda/replay.h"
#include "backends/cuda/routines.h"
#include "backends/gpu/kernel_cache.h"
#include "core/fail.h"

namespace forerun::cuda {
namespace {

CUdevice device_at(size_t index) {
  CUdevice device = 0;
  driver().get_device(&device, static_cast<int>(index));
  return device;
}

// Whether a library beats the generated kernel, which has no tensor cores but splices more in.
bool is_for_library(const gpu::FusedProduct& fused) {
  const gpu::Product& product = fused.product;
  if (!product.window && (product.a.row_stride != product.depth || product.a.column_stride != 1))
    return false;
  if (fused.dtype == DType::float16) return product.flops() >= 1e6;
  // The libraries do not promise that their ReLU keeps a NaN.
  return !product.window && fused.activation != Function::relu() && product.flops() >= 2e9;
}

class CudaDevice final : public gpu::Device {
 public:
  explicit CudaDevice(size_t index) : number_(static_cast<int>(index)) {
    const CUdevice device = device_at(index);
    const auto attribute = [&](CUdevice_attribute name) {
      int value = 0;
      driver().attribute(&value, name, device);
      return value;
    };
    context_.capability = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                          attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    traits_ = {.kind = "cuda",
               .most_threads = 1024,
               .most_bindings = 32,
               .shared_bytes = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK),
               .most_buffer_bytes = size_t{1} << 40,
               .spare_registers = gpu::nvidia_spare_registers,
               .cores = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)};
    driver().retain_context(&context_.handle, device);
    const Current current(context_.handle);
    driver().make_stream(&context_.recording, CU_STREAM_NON_BLOCKING);
  }

  const gpu::Traits& traits() const override { return traits_; }

  std::shared_ptr<const gpu::Memory> upload(std::span<const std::byte> bytes,
                                            size_t size) override {
    const Current current(context_.handle);
    auto memory = std::make_shared<Allocation>(context_, size);
    write(*memory, bytes);
    return memory;
  }

  void write(const gpu::Memory& memory, std::span<const std::byte> bytes) override {
    const Current current(context_.handle);
    start_copy(static_cast<const Allocation&>(memory).data(), bytes.data(), bytes.size());
    driver().wait(thread_stream());
  }

  std::shared_ptr<const gpu::Routine> find_routine(const gpu::FusedProduct& fused) override {
    if (!is_for_library(fused)) return nullptr;
    const Current current(context_.handle);
    const std::lock_guard lock(context_.mutex);
    std::unique_ptr<Library>& library = fused.product.window ? cudnn_ : cublas_;
    if (!library) library = fused.product.window ? open_cudnn() : open_cublas();
    return library->find(fused);
  }

  std::unique_ptr<gpu::Executable> load(const gpu::Plan& plan) override {
    const Current current(context_.handle);
    return make_replay(context_, plan, load_kernels(plan));
  }

  gpu::AddressSpace* address_space() override {
    std::call_once(space_made_, [&] {
      const Current current(context_.handle);
      space_.emplace(context_, number_);
    });
    return &*space_;
  }

 private:
  LoadedKernels load_kernels(const gpu::Plan& plan) {
    const std::lock_guard lock(kernels_mutex_);
    std::vector<std::string> sources, missing;
    for (const gpu::Step& step : plan.steps) {
      const std::string& source = sources.emplace_back(step.routine ? "" : kernel_source(step));
      const bool is_known = step.routine || kernels_[source] ||
                            std::count(missing.begin(), missing.end(), source) > 0;
      if (!is_known) missing.push_back(source);
    }
    const std::vector<std::string> cubins = compile(missing, context_.capability);
    for (size_t index = 0; index < missing.size(); ++index) {
      CUmodule module = nullptr;
      driver().load_module(&module, cubins[index].data());
      LoadedKernel kernel{
          own(context_.handle, module, [](CUmodule it) { driver().unload_module.unchecked(it); })};
      driver().find_function(&kernel.function, module, "step");
      kernels_[missing[index]] = std::make_shared<LoadedKernel>(kernel);
    }
    LoadedKernels kernels;
    for (const std::string& source : sources) kernels.push_back(kernels_[source]);
    kernels_.trim();
    return kernels;
  }

  int number_;
  Context context_;
  std::once_flag space_made_;
  std::optional<PooledSpace> space_;
  gpu::Traits traits_;
  std::mutex kernels_mutex_;
  gpu::KernelCache<LoadedKernel> kernels_;
  std::unique_ptr<Library> cublas_;
  std::unique_ptr<Library> cudnn_;
};

}  // namespace

std::vector<std::string> device_names() {
  int count = 0;
  driver().device_count(&count);
  std::vector<std::string> names;
  for (int index = 0; index < count; ++index) {
    char name[256] = "";
    driver().device_name(name, static_cast<int>(sizeof name), device_at(index));
    names.emplace_back(name);
  }
  return names;
}

std::unique_ptr<gpu::Device> open_device(size_t index) {
  return std::make_unique<CudaDevice>(index);
}

}  // namespace forerun::cuda
