// Seeded operands for the property tests: any type, either layout, dense or a view.
#pragma once

#include "forerun/forerun.h"
#include "support/naive.h"
#include "support/tensors.h"

namespace forerun::testing {

class Draw : public Random {
 public:
  using Random::Random;

  // Mostly of rank 4, and now and then empty.
  Shape shape(int least_rank = 0);
  DType dtype();
  int axis(const Tensor& x) { return static_cast<int>(integer(0, x.rank() - 1)); }
  // The same axis, counted from either end.
  int spell(int axis, const Tensor& x) { return chance() ? axis : axis - x.rank(); }
  // A shape that broadcasts to `shape`.
  Shape part_of(const Shape& shape);
  // Stored in any way: in either layout, with gaps, backwards, or with its axes in another order.
  Tensor operand(const Shape& shape, DType dtype, double low = -9, double high = 9);
  Tensor operand(int least_rank = 0) { return operand(shape(least_rank), dtype()); }
  Shape order(int rank);
};

using ByIndex = std::function<double(const Shape&)>;

// Whether `got` has this shape and type, and at each index what `expected` gives, once stored.
::testing::AssertionResult holds(const Tensor& got, const Shape& shape, DType dtype,
                                 const ByIndex& expected);

}  // namespace forerun::testing
