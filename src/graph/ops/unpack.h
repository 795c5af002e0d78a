// The op that reads integers of fewer than 8 bits.
#pragma once

#include "graph/op.h"

namespace forerun::op {

// (uint8 x) Each byte along the last axis becomes 8 / bits integers, the first from its lowest
// bits. They are int8 or uint8. A back end may keep such weights packed.
struct Unpack {
  static constexpr std::string_view name = "Unpack";
  static constexpr std::string_view fields = "bits is_signed";
  int64_t bits = 4;  // 2 or 4.
  bool is_signed = false;
  Types infer(const Operands& in) const;
};

}  // namespace forerun::op
