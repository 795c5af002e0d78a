// Says each op in ONNX's operators. A lowering may also compose other ops, which are lowered in
// turn.
#pragma once

#include <string>

#include "export/document.h"
#include "graph/arithmetic.h"
#include "graph/arrange.h"

namespace forerun::exporter {

// (operands...) A node of the file.
struct Onnx {
  static constexpr std::string_view name = "Onnx";
  static constexpr Folding folding = Folding::never;
  std::string type;
  Attributes attributes;
  int64_t opset = 0;  // The first that has it in this form, if that is above the usual one.
  Types results;
  Types infer(const Operands& /*in*/) const { return results; }
};

// (constant bytes) The same integers, stored in 4 bits.
struct Nibbles {
  static constexpr std::string_view name = "Nibbles";
  static constexpr Folding folding = Folding::never;
  Types infer(const Operands& in) const { return {in[0]}; }
};

// (x, ...) A Conv, ConvTranspose, Pool or Resize whose first operand and result have their channels
// first. The other operands are those of the op itself.
struct ChannelsFirst {
  static constexpr std::string_view name = "ChannelsFirst";
  static constexpr Folding folding = Folding::never;
  Op op;
  Type result;
  Types infer(const Operands& /*in*/) const { return {result}; }
};

// A node of the graph that is to be said.
struct Use {
  const Op& op;
  Values in;
  Types results;

  Value operator[](size_t index) const { return index < in.size() ? in[index] : Value(); }
  Builder& builder() const { return in[0].builder(); }
  // One ONNX node with the same results.
  Values as(std::string type, const Values& operands, Attributes attributes = {},
            int64_t opset = 0) const {
    return builder().add(Onnx{std::move(type), std::move(attributes), opset, results}, operands);
  }
};

// One ONNX node with one result, of which only the number type is known: that of operand 0.
inline Value onnx(std::string type, const Values& operands, Attributes attributes = {},
                  int64_t opset = 0) {
  return apply(Onnx{std::move(type), std::move(attributes), opset, {{operands[0].dtype()}}},
               operands);
}

inline Value int64_vector(Value x) {
  x = cast(x, DType::int64);
  return x.has_rank() && x.rank() == 1 ? x : reshape(x, Ints{-1});
}

inline Value as_scalar(Value x) { return x.has_rank() && x.rank() == 0 ? x : reshape(x, Ints{}); }

// ONNX Runtime has few kernels for booleans and for integers of under 32 bits.
inline bool is_narrow(DType dtype) { return !is_float(dtype) && size_of(dtype) < 4; }
// The op on int32 in place of the narrow operands from `first` on.
Values in_wide_integers(const Use& use, size_t first = 0);

// x with amounts added before and after each axis, which may come at run time and may be negative.
Value pad_by(Value x, Value before, Value after, Value fill = {});

// Each gives nothing for an op that is not its own.
Values lower_elementwise(const Use& use);
Values lower_indexing(const Use& use);
Values lower_movement(const Use& use);
Values lower_products(const Use& use);
Values lower_quantization(const Use& use);
Values lower_recurrent(const Use& use);
Values lower_reduction(const Use& use);
Values lower_signals(const Use& use);
Values lower_spatial(const Use& use);

// A constant that comes from quantised weights, as a DequantizeLinear of them. Otherwise nothing.
Value as_stored(Value constant);
// Gathers the rows of a quantised table before it widens them. Nothing for any other Gather.
Value gather_stored(Value table, Value indices);

// The operand of an exact integer product as bytes and a zero point, which may be absent.
struct Centered {
  Value bytes;
  Value zero_point;
};
std::optional<Centered> as_centered(Value x);

// Adds what passes have fused into a product.
Value with_epilogue(Value y, Value residual, const Function& activation);

}  // namespace forerun::exporter
