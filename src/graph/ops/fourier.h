// The discrete Fourier transform.
#pragma once

#include "graph/op.h"

namespace forerun::op {

// (real, imaginary?) -> (real, imaginary) The first `bins` terms of the forward transform of the
// last axis, which is first cut or padded with zeros to `length`. In float32 or float64.
struct Fourier {
  static constexpr std::string_view name = "Fourier";
  static constexpr std::string_view fields = "length bins";
  static constexpr int64_t longest = 1 << 25;
  int64_t length = 1;
  int64_t bins = 1;
  Types infer(const Operands& in) const;
};

}  // namespace forerun::op
