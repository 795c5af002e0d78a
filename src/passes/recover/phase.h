// Recovers the atan2 that gave the phase of a Fourier transform before PyTorch exported it.
#pragma once

#include "graph/graph.h"

namespace forerun::passes {

// The exported form, atan(y / x) moved by pi where x < 0, gives -pi for pi where y is 0, and NaN
// where both are. ONNX Runtime's transform leaves rounding noise for such zeros, and ours does not.
Graph recover_phase(Graph graph, Evaluator evaluator);

}  // namespace forerun::passes
