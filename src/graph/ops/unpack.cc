#include "graph/ops/unpack.h"

#include "graph/ops/checks.h"

namespace forerun::op {

Types Unpack::infer(const Operands& in) const {
  if (bits != 2 && bits != 4) unsupported("integers of {} bits are not supported", bits);
  expect_dtype(in[0], DType::uint8, "the packed operand");
  Type result{is_signed ? DType::int8 : DType::uint8, in[0].shape};
  if (result.shape) {
    if (result.shape->rank() == 0) invalid("packed integers have rank 0");
    result.shape->back() = multiply_extents(result.shape->back(), 8 / bits);
  }
  return {result};
}

}  // namespace forerun::op
