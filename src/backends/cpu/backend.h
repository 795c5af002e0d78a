// The CPU back end.
#pragma once

#include <memory>

#include "backends/backend.h"
#include "core/threads/workers.h"
#include "forerun/load_options.h"

namespace forerun::cpu {

// A program that needs more than `memory_limit` bytes for its tensors is refused.
std::unique_ptr<Backend> make_backend(Workers workers, size_t memory_limit, Precision precision);

// The `Evaluator` that folds constants.
std::vector<Tensor> evaluate(const Graph& graph);

}  // namespace forerun::cpu
