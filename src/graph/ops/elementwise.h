// Ops that work on each element, with NumPy's broadcasting.
#pragma once

#include "core/function.h"
#include "graph/op.h"

namespace forerun::op {

// (one to three operands, as the function takes). Number types are never promoted.
struct Map {
  static constexpr std::string_view name = "Map";
  static constexpr std::string_view fields = "function";
  Function function;
  Types infer(const Operands& in) const;
};

// (float32 operands...) Several Maps fused into one pass over memory.
struct MapChain {
  static constexpr std::string_view name = "MapChain";
  static constexpr std::string_view fields = "formula";
  Formula formula;
  Types infer(const Operands& in) const;
};

// (x) Floats become integers by cutting towards zero. Whatever is not zero is true.
struct Cast {
  static constexpr std::string_view name = "Cast";
  static constexpr std::string_view fields = "to";
  DType to = DType::float32;
  Types infer(const Operands& in) const;
};

// (x, scale, zero_point) saturate(round(x / scale) + zero_point), in the zero point's type. The
// scale and the zero point broadcast to x: per tensor they have rank 0, and per channel they have
// extent 1 on every other axis.
struct Quantize {
  static constexpr std::string_view name = "Quantize";
  static constexpr std::string_view fields = "ties_away fixed_point";
  bool ties_away = false;  // From zero, as TFLite rounds. Otherwise ties go to even.
  // Whether a sum or an average of 8-bit operands that it rounds may be taken in fixed point, as
  // in LiteRT.
  bool fixed_point = false;
  Types infer(const Operands& in) const;
};

// (q, scale, zero_point) (q - zero_point) * scale, in float32. They broadcast as in Quantize.
struct Dequantize {
  static constexpr std::string_view name = "Dequantize";
  static constexpr std::string_view fields = "dynamic_range";
  static constexpr Folding folding = Folding::late;
  // Marks weights whose product may round its other operand to 8 bits, as TFLite's own does.
  bool dynamic_range = false;
  Types infer(const Operands& in) const;
};

}  // namespace forerun::op
