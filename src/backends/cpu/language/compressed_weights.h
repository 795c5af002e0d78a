// Keeps the weights of dense layers, experts and embeddings as small as their file has them, or as
// 16 bits where that changes none.
#pragma once

#include <memory>

#include "backends/cpu/weights.h"
#include "graph/ops/products.h"
#include "kernels/compressed/layout.h"

namespace forerun::cpu {

// () Stands for a constant that has been packed. It has the constant's type, and no buffer.
struct CompressedWeights {
  static constexpr std::string_view name = "CompressedWeights";
  static constexpr Folding folding = Folding::never;

  Type type;
  kernels::CompressedLayout layout;
  std::shared_ptr<std::byte> data;  // One matrix after the other.
  Tensor column_scales;             // Or not allocated.
  bool rounds = false;              // As in kernels::CompressedProduct.

  kernels::CompressedMatrix matrix(int64_t index = 0) const {
    return {layout, data.get() + index * layout.bytes(),
            static_cast<const float*>(column_scales.data())};
  }
  Types infer(const Operands& /*in*/) const { return {type}; }
};

// (indices) A Gather of rows from a table, which are the columns of the packed matrix.
struct CompressedLookup {
  static constexpr std::string_view name = "CompressedLookup";
  static constexpr Folding folding = Folding::never;
  CompressedWeights table;
  bool allow_negative = true;
  Types infer(const Operands& in) const;
};

// (x [tokens, 1 or chosen, 1, depth], experts [tokens, chosen]) -> [tokens, chosen, 1, columns]
// A MatMul by matrices that a Gather picks. Each is read once, for all the rows that chose it.
struct ExpertProduct {
  static constexpr std::string_view name = "ExpertProduct";
  static constexpr Folding folding = Folding::never;
  CompressedWeights experts;
  Types infer(const Operands& in) const;
};

Graph compress_weights(Graph graph, WeightMemory& memory, Workers workers, Precision precision);

// For a MatMul whose second operand is `weights`.
void lower_compressed(const op::MatMul& op, const CompressedWeights& weights, Lowering& node);

}  // namespace forerun::cpu
