// Gives a graph ONNX's layout.
#pragma once

#include "graph/graph.h"

namespace forerun::exporter {

// Wraps each spatial op as `ChannelsFirst`, with its epilogue apart, and takes the transposes
// around them downstream until they cancel.
Graph with_channels_first(const Graph& graph, Evaluator evaluator);

}  // namespace forerun::exporter
