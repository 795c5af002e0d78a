// The two ways to run a model on tensors that lie in a GPU's memory.
#pragma once

#include <span>
#include <vector>

#include "core/function_ref.h"
#include "forerun/gpu_tensor.h"
#include "runtime/stage.h"

namespace forerun {

namespace gpu {
class AddressSpace;
}

// Throws a usage error unless the model's device has addresses, and the tensors lie on it.
gpu::AddressSpace& address_space_for(const Devices& devices, std::span<const GpuTensor> tensors);

// The shape and the type of the tensor, over an address that the host must not read.
Tensor unreadable_view(const GpuTensor& tensor);

std::vector<GpuTensor> run_in_place(gpu::AddressSpace& space, const Stage::Resident& resident,
                                    std::span<const GpuTensor> inputs, Run& run);

std::vector<GpuTensor> run_through_host(
    gpu::AddressSpace& space, std::span<const GpuTensor> inputs,
    FunctionRef<std::vector<Tensor>(std::span<const Tensor>)> run);

}  // namespace forerun
