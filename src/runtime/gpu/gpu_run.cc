#include "runtime/gpu/gpu_run.h"

#include "backends/gpu/device.h"
#include "core/fail.h"

namespace forerun {
namespace {

GpuTensor allocate(gpu::AddressSpace& space, const Type& type) {
  std::shared_ptr<void> memory = space.allocate(type.byte_count());
  return {type.dtype, *type.shape, memory.get(), space.device_number(), memory};
}

}  // namespace

gpu::AddressSpace& address_space_for(const Devices& devices, std::span<const GpuTensor> tensors) {
  gpu::AddressSpace* space = devices.gpu() != nullptr ? devices.gpu()->address_space() : nullptr;
  if (space == nullptr) misuse("only a model on the device cuda takes tensors on a GPU");
  for (const GpuTensor& tensor : tensors) {
    if (tensor.device == space->device_number()) continue;
    misuse("an input is on cuda:{}, expected cuda:{}", tensor.device, space->device_number());
  }
  return *space;
}

Tensor unreadable_view(const GpuTensor& tensor) {
  const size_t bytes = Type{tensor.dtype, tensor.shape}.byte_count();
  return Tensor::wrap(tensor.dtype, tensor.shape,
                      {static_cast<const std::byte*>(tensor.data), bytes});
}

std::vector<GpuTensor> run_in_place(gpu::AddressSpace& space, const Stage::Resident& resident,
                                    std::span<const GpuTensor> inputs, Run& run) {
  std::vector<const void*> from;
  std::vector<void*> to;
  std::vector<GpuTensor> outputs;
  for (const GpuTensor& input : inputs) from.push_back(input.data);
  for (const Type& type : resident.results)
    to.push_back(outputs.emplace_back(allocate(space, type)).data);
  resident.program->run(from, to, run);
  return outputs;
}

std::vector<GpuTensor> run_through_host(
    gpu::AddressSpace& space, std::span<const GpuTensor> inputs,
    FunctionRef<std::vector<Tensor>(std::span<const Tensor>)> run) {
  std::vector<Tensor> copies;
  for (const GpuTensor& input : inputs) {
    const Tensor& copy = copies.emplace_back(input.dtype, input.shape);
    space.copy(copy.data(), input.data, copy.byte_count());
  }
  std::vector<GpuTensor> outputs;
  for (const Tensor& result : run(copies)) {
    space.copy(outputs.emplace_back(allocate(space, Type::of(result))).data, result.data(),
               result.byte_count());
  }
  return outputs;
}

}  // namespace forerun
