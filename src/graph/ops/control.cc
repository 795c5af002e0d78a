#include "graph/ops/control.h"

#include "graph/ops/checks.h"

namespace forerun::op {

Types If::infer(const Operands& in) const {
  expect_one_element(in[0], "the condition");
  return results;
}

Types While::infer(const Operands& /*in*/) const { return results; }

Types ListReserve::infer(const Operands& in) const {
  expect_elements(in, 0, 1, "the length of a list");
  return {{dtype}};
}

Types ListSet::infer(const Operands& in) const {
  expect_indices(in[1]);
  expect_one_element(in[1], "the index");
  expect_dtype(in[2], in[0].dtype, "the item");
  std::optional<Shape> shape = in[2].shape;
  if (shape) shape->insert(0, Shape::free);
  return {{in[0].dtype, shape}};
}

}  // namespace forerun::op
