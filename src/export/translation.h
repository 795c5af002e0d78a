// Turns a graph into the nodes of an ONNX file.
#pragma once

#include <string>
#include <vector>

#include "export/document.h"

namespace forerun::exporter {

struct Signature {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  // For each input, what it is where the caller leaves it out. Most are not allocated.
  std::vector<Tensor> defaults;
};

// Throws, as unsupported, with every op that ONNX cannot say. The document's weights are values of
// `builder`.
Document translate(Builder& builder, const Graph& graph, const Signature& signature);

}  // namespace forerun::exporter
