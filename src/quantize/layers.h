// The layers of a graph that have weights to quantise, and the tensors around them.
#pragma once

#include <vector>

#include "graph/graph.h"

namespace forerun::quantizer {

struct WeightedLayer {
  size_t node;
  size_t operand;  // The weights.
  int axis;        // Of the weights, along which each index has a scale of its own.
  // Whether integer kernels take it, with its first operand in 8 bits as well.
  bool takes_bytes;
};

std::vector<WeightedLayer> find_layers(const Graph& graph);

// Takes off each depthwise convolution what its integer kernel cannot do.
Graph with_plain_depthwise(const Graph& graph, Evaluator evaluator);

enum class Rounding : uint8_t {
  none,
  // Only the layers read the tensor in 8 bits, so that a transformer's residual stream stays exact.
  for_layers,
  // It is held in 8 bits, so that one integer kernel hands on to the next.
  for_all,
};

// For each value of the graph, when these layers run on bytes.
std::vector<Rounding> plan_roundings(const Graph& graph, const std::vector<WeightedLayer>& layers);

}  // namespace forerun::quantizer
