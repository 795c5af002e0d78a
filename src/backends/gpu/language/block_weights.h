// Keeps weights in blocks of 4 and 8 bits as they are, on the GPU too.
#pragma once

#include "backends/gpu/lowering.h"

namespace forerun::gpu {

// () Stands for a constant [columns, depth] of (levels - zeros) * scales.
struct BlockWeights {
  static constexpr std::string_view name = "BlockWeights";
  static constexpr Folding folding = Folding::never;

  int64_t bits = 4;
  int64_t block = 0;
  Tensor levels;  // uint8 [columns, bytes]. The first level of a byte is in its lowest bits.
  Tensor scales;  // float32 [columns, blocks]
  Tensor zeros;   // The same, or one for all.

  int64_t columns() const { return levels.shape()[0]; }
  int64_t depth() const { return levels.shape()[1] * 8 / bits; }
  Types infer(const Operands& /*in*/) const {
    return {{DType::float32, Shape{columns(), depth()}}};
  }
};

// Gives such weights to dense layers, and has embeddings widen only the rows that they pick.
Graph keep_blocks(Graph graph, Evaluator evaluator);

// Up to so many rows, a product is bound by reading its weights.
inline constexpr int64_t few_rows = 8;

// x [rows, depth] times the weights, which each row reads once.
ExpressionRef multiply_few_rows(Planner& planner, const ExpressionRef& x,
                                const BlockWeights& weights);

}  // namespace forerun::gpu
