// The CPU's own ops on 8-bit tensors. They take int8 and uint8 operands alike, as the levels of
// kernels/integer/levels.h, so the type of a result can change without a change to its readers.
#pragma once

#include <memory>
#include <vector>

#include "graph/op.h"
#include "graph/ops/spatial.h"
#include "kernels/integer/byte_matrices.h"
#include "kernels/integer/convolution.h"
#include "kernels/integer/depthwise.h"
#include "kernels/integer/elementwise.h"

namespace forerun::cpu {

// A Conv or a MatMul whose constant weights are bytes. Its result is bytes, float32 or int32.
struct IntegerProduct {
  static constexpr std::string_view name = "IntegerProduct";
  static constexpr Folding folding = Folding::never;
  enum Operand : uint8_t {
    x,
    residual,  // Of the result's shape?
    x_zeros,   // QuantParams that come at run time: one, or one for each image or row?
    x_scales,  // As many floats?
  };

  Op original;  // It and the shape of its weights give the shape of the result.
  Shape weights;
  DType dtype;
  // One of these two.
  std::shared_ptr<const kernels::IntegerLayer> layer;
  std::shared_ptr<const kernels::DepthwiseLayer> depthwise;
  Types infer(const Operands& in) const;
};

// (x, residual?) 2-D convolutions that give bytes, one after the other. The last adds the residual.
struct IntegerChain {
  static constexpr std::string_view name = "IntegerChain";
  std::vector<IntegerProduct> links;
  std::vector<Type> results;  // By link.
  Types infer(const Operands& /*in*/) const { return {results.back()}; }
};

// (a, b) Their sum or product, with NumPy's broadcasting.
struct IntegerPair {
  static constexpr std::string_view name = "IntegerPair";
  bool multiplies;
  kernels::QuantParams a, b;
  kernels::ResultQuantParams result;
  DType dtype;
  bool in_fixed_point;  // Whether a sum is a `FixedSum`, where the scales allow.
  Types infer(const Operands& in) const;
};

// (x) Any function of one element.
struct IntegerTable {
  static constexpr std::string_view name = "IntegerTable";
  kernels::ByteTable levels;  // By the level of x.
  DType dtype;
  Types infer(const Operands& in) const { return {{dtype, in[0].shape}}; }
};

// (x) An average Pool, or a mean over adjacent axes that stop short of the last.
struct IntegerAverage {
  static constexpr std::string_view name = "IntegerAverage";
  Op original;
  kernels::QuantParams x;
  kernels::ResultQuantParams result;
  int tie_level;  // As in the kernel.
  DType dtype;
  Types infer(const Operands& in) const;
};

// (float32 x) -> (uint8 levels, zeros, scales) Each row or image gets the levels that just cover
// it.
struct FitLevels {
  static constexpr std::string_view name = "FitLevels";
  bool by_row;  // Along the last axis. Otherwise along all but the first.
  Types infer(const Operands& in) const;
};

// () Stands for the weights or the projection of a Recurrent, which are kept as bytes. It has the
// type of their floats, and no buffer.
struct ByteWeights {
  static constexpr std::string_view name = "ByteWeights";
  static constexpr Folding folding = Folding::never;
  Type type;
  std::shared_ptr<const kernels::ByteMatrices> matrices;
  // All gates as packed floats, where the candidate of a GRU that resets first is not bytes.
  std::shared_ptr<std::byte> floats;
  Types infer(const Operands& /*in*/) const { return {type}; }
};

// Whether each element of an op's result is one of its first operand's, chosen by place or order.
bool only_selects(const Op& op);

}  // namespace forerun::cpu
