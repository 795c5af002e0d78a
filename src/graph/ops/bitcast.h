// The op that reads the bytes of a tensor as another number type.
#pragma once

#include "graph/op.h"

namespace forerun::op {

// (x) A narrower type adds a last axis, and a wider one takes the last axis away. The result is
// never boolean, and it is aligned even where x is not.
struct Bitcast {
  static constexpr std::string_view name = "Bitcast";
  static constexpr std::string_view fields = "to";
  DType to = DType::float32;
  Types infer(const Operands& in) const;
};

}  // namespace forerun::op
