// One run of one entry point, from the caller's tensors to the committed state.
#pragma once

#include <span>

#include "forerun/run_options.h"
#include "runtime/loaded_model.h"

namespace forerun {

void run_model(const LoadedModel& model, const EntryPoint& entry, ModelState& state,
               std::span<const Tensor> inputs, std::span<Tensor> outputs, const RunOptions& options,
               Profile* profile = nullptr);

}  // namespace forerun
