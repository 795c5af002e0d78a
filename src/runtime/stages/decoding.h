// What the runtime does for language models alone.
#pragma once

#include <memory>
#include <span>

#include "forerun/tensor_info.h"
#include "runtime/stage.h"

namespace forerun {

// The stage for an op::CachedAttention. Its caches are views that `Devices::caches` holds.
std::unique_ptr<Stage> make_cached_attention(const Node& node, Devices& devices);

// The stage for `RunOptions::last_logits`, which is built when it first runs and shares the weights
// of the prepared graph. Null unless an output [batch, steps, tokens] is called "logits".
std::unique_ptr<Stage> make_last_logits(const Graph& graph, std::span<const TensorInfo> outputs,
                                        Devices& devices);

}  // namespace forerun
