// Puts Quantize and Dequantize into a float graph.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "forerun/quantize.h"
#include "graph/rewrite.h"
#include "quantize/layers.h"
#include "quantize/statistics.h"
#include "quantize/weights.h"

namespace forerun::quantizer {

struct Recipe {
  Ranging ranging = Ranging::extremes;
  // Takes off each bias what rounding the weights adds to the layer's mean.
  bool corrects_biases = false;
  std::vector<bool> chosen;  // For each layer. The others stay in float.
};

class Rewriter {
 public:
  Rewriter(const Graph& graph, QuantizeMode mode);

  size_t layer_count() const { return layers_.size(); }
  std::string layer_name(size_t layer) const;
  bool has_layers_in_bodies() const;

  // The float graph, with more results after its own. `observe` takes those.
  Graph probing_graph() const;
  void observe(std::span<const Tensor> probes);

  // The layers in branches and loops are no `layers`, and always have only their weights rounded.
  Graph quantized(const Recipe& recipe);
  // With one more input after the state: the number of the only layer to quantise. So the weights
  // are packed once for trying all layers.
  Graph switching_graph(const Recipe& recipe);

 private:
  // What is the same in every recipe.
  struct Prepared {
    RoundedWeights weights;
    Tensor mean_shift;  // Where the layer takes bytes.
  };

  const Prepared& prepare(const WeightedLayer& layer, const Site& site);
  Values quantize_layer(const WeightedLayer& layer, const Site& site, const Recipe& recipe,
                        Values operands);
  bool runs_on_bytes(const WeightedLayer& layer) const;

  Graph graph_;
  QuantizeMode mode_;
  std::vector<WeightedLayer> layers_;
  std::map<ValueId, Statistics> statistics_;
  std::map<size_t, Prepared> prepared_;  // By node.
};

}  // namespace forerun::quantizer
