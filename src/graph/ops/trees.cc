#include "graph/ops/trees.h"

#include "graph/ops/checks.h"

namespace forerun::op {

Types TreeEnsemble::infer(const Operands& in) const {
  expect_dtype(in[0], forest->weights.dtype(), "the input");
  const Shape shape = expect_rank(in[0], 2, "the input");
  if (shape[1] != Shape::free && shape[1] < forest->least_features) {
    invalid("a row has {} features, and the trees read {}", shape[1], forest->least_features);
  }
  return {{in[0].dtype, Shape{shape[0], forest->targets}}};
}

}  // namespace forerun::op
