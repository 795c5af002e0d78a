// Divides a decoder between the host and a GPU, so that no shape on the GPU depends on the past.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "backends/gpu/language/resident_attention.h"
#include "graph/graph.h"

namespace forerun {

// The host's *prelude* makes masks, positions and embeddings. The GPU's *body* is all that follows
// from a dense layer or from attention.
struct DecoderParts {
  // Empty if the graph has no cache, or uses one in a way that the GPU does not follow.
  static std::optional<DecoderParts> of(const Graph& graph);

  // An op::CachedAttention.
  struct Layer {
    Node node;
    DType dtype;
    int64_t key_heads, depth, width;
    int64_t first_column;  // In the ledger.

    int64_t record() const { return key_heads * (depth + width); }
  };

  // Its inputs are the counts, then `masks`, then `feeds`. Its outputs are `results`, then the
  // ledger.
  Graph body(std::span<const gpu::BufferRef> caches, Evaluator evaluator) const;

  Graph whole;
  Graph prelude;  // It has the inputs of the whole, and gives `prepared`.
  std::vector<int32_t> body_nodes;
  std::vector<ValueId> prepared, masks, feeds, results;
  std::vector<Layer> layers;
  int64_t ledger_width = 0;
};

}  // namespace forerun
