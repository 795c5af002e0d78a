// The sliding window of convolutions and pooling. IR has its channels first, and the core ops last.
#pragma once

#include "graph/ops/spatial.h"
#include "import/openvino/operators.h"

namespace forerun::import::openvino {

Ints read_kernel(const Call& call);

// Every list comes filled in.
op::Window read_window(const Call& call, size_t axes);

// The legacy runtime takes a result's size from the file, which may leave the far pads out. This
// sets them so that x gives that size.
void fit_declared_size(const Call& call, const Ints& taps, op::Window& window);

}  // namespace forerun::import::openvino
