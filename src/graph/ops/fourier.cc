#include "graph/ops/fourier.h"

#include "graph/ops/checks.h"

namespace forerun::op {

Types Fourier::infer(const Operands& in) const {
  if (length < 1 || bins < 1 || bins > length) {
    invalid("a Fourier transform cannot have length {} and {} terms", length, bins);
  }
  if (length > longest) {
    fail(Error::Kind::limit, "a Fourier transform has length {}; the limit is {}", length, longest);
  }
  expect_float(in[0], "the signal");
  Type result = in[0];
  if (result.shape) {
    if (result.shape->rank() == 0) invalid("a signal has no axis");
    expect_optional(in, 1, result.dtype, *result.shape, "the imaginary part");
    result.shape->back() = bins;
  }
  return {result, result};
}

}  // namespace forerun::op
