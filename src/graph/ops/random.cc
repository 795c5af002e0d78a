#include "graph/ops/random.h"

#include "graph/ops/checks.h"

namespace forerun::op {

Types Random::infer(const Operands& in) const {
  expect_float({dtype}, "a random number");
  const std::optional<Ints> extents = in.elements(0);
  if (!extents) return {{dtype}};
  Shape shape(*extents);
  for (int64_t& extent : shape) extent = as_extent(extent, "an extent of the random numbers");
  return {{dtype, shape}};
}

}  // namespace forerun::op
