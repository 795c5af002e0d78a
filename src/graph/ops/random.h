// The op that draws random numbers.
#pragma once

#include "graph/op.h"

namespace forerun::op {

// (shape) Floats that are new each time that the node runs.
struct Random {
  static constexpr std::string_view name = "Random";
  static constexpr std::string_view fields = "distribution dtype seed";
  static constexpr bool hosted = true;
  enum Distribution : uint8_t {
    uniform,  // In [0, 1).
    normal,   // With mean 0 and deviation 1.
  };
  friend constexpr std::string_view names_of(Distribution) { return "uniform normal"; }

  Distribution distribution = uniform;
  DType dtype = DType::float32;
  std::optional<uint64_t> seed;  // The file's own. It makes each load draw the same numbers.
  Types infer(const Operands& in) const;
};

}  // namespace forerun::op
