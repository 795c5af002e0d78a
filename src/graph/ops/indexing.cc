#include "graph/ops/indexing.h"

#include <algorithm>

#include "graph/ops/checks.h"

namespace forerun::op {
namespace {

// The batch axes that x and the indices share.
Shape shared_axes(const Shape& x, const Shape& indices, int64_t count) {
  if (count < 0 || count > x.rank() || count > indices.rank()) {
    invalid("{} and indices of {} cannot share {} axes", x, indices, count);
  }
  const auto shared = static_cast<int>(count);
  return expect_shape({.shape = indices.slice(0, shared)}, x.slice(0, shared), "the index batch");
}

}  // namespace

Types Gather::infer(const Operands& in) const {
  expect_indices(in[1]);
  if (!in[0].shape || !in[1].shape) return {{in[0].dtype}};
  const Shape &x = *in[0].shape, &indices = *in[1].shape;
  const int along = normalize_axis(axis, x.rank());
  Shape result = shared_axes(x, indices, batch_axes);
  const int shared = result.rank();
  if (shared > along) invalid("axis {} is one of the {} batch axes", along, shared);
  result.append(x.slice(shared, along));
  result.append(indices.slice(shared, indices.rank()));
  result.append(x.slice(along + 1, x.rank()));
  return {{in[0].dtype, result}};
}

Types GatherNd::infer(const Operands& in) const {
  expect_indices(in[1]);
  const int64_t depth = in[1].extent(-1);
  if (!in[0].shape || depth == Shape::free) return {{in[0].dtype}};
  const Shape &x = *in[0].shape, &indices = *in[1].shape;
  Shape result = shared_axes(x, indices, batch_axes);
  const int shared = result.rank();
  if (shared >= indices.rank() || depth > x.rank() - shared) {
    invalid("indices of shape {} do not fit {}", indices, x);
  }
  result.append(indices.slice(shared, indices.rank() - 1));
  result.append(x.slice(shared + static_cast<int>(depth), x.rank()));
  return {{in[0].dtype, result}};
}

Types GatherElements::infer(const Operands& in) const {
  expect_indices(in[1]);
  if (!in[0].shape) return {{in[0].dtype, in[1].shape}};
  const Shape& x = *in[0].shape;
  const Shape indices = expect_rank(in[1], x.rank(), "the tensor of indices");
  const int along = normalize_axis(axis, x.rank());
  for (int other = 0; other < x.rank(); ++other) {
    if (other != along && x[other] != Shape::free && indices[other] > x[other]) {
      invalid("indices of shape {} do not fit {}", indices, x);
    }
  }
  return {{in[0].dtype, indices}};
}

Types ScatterNd::infer(const Operands& in) const {
  const Type read = GatherNd{}.infer(in)[0];
  expect_dtype(in[2], read.dtype, "the update");
  if (read.shape) expect_shape(in[2], *read.shape, "the update");
  return {in[0]};
}

Types ScatterElements::infer(const Operands& in) const {
  const Type read = GatherElements{axis}.infer(in)[0];
  expect_dtype(in[2], read.dtype, "the update");
  if (read.shape) expect_shape(in[2], *read.shape, "the update");
  return {in[0]};
}

Types TopK::infer(const Operands& in) const {
  std::optional<Shape> shape = in[0].shape;
  const int64_t k = as_extent(expect_elements(in, 1, 1, "k")[0], "k");
  if (shape) {
    int64_t& extent = (*shape)[normalize_axis(axis, shape->rank())];
    if (extent != Shape::free && k > extent)
      invalid("k is {}, and the axis has only {}", k, extent);
    extent = k;
  }
  return {{in[0].dtype, shape}, {DType::int64, shape}};
}

Types NonZero::infer(const Operands& in) const {
  expect_dtype(in[0], DType::boolean, "the input");
  const std::optional<Shape>& x = in[0].shape;
  return {{DType::int64, x ? Shape{x->count(), x->rank()} : Shape::filled(2, Shape::free)},
          {DType::int64, Shape{1}}};
}

Types NonMaxSuppression::infer(const Operands& in) const {
  for (size_t index = 0; index < 4; ++index) expect_float(in[index], "an operand");
  expect_one_element(in[2], "the limit of overlap");
  expect_one_element(in[3], "the lowest score");
  const Shape boxes = expect_shape(in[0], {Shape::free, Shape::free, 4}, "the tensor of boxes");
  const Shape scores =
      expect_shape(in[1], {boxes[0], Shape::free, boxes[1]}, "the tensor of scores");
  const int64_t most = expect_elements(in, 4, 1, "the most boxes of a class")[0];
  const int64_t kept = most == unknown_element || scores[2] == Shape::free
                           ? Shape::free
                           : std::clamp<int64_t>(most, 0, scores[2]);
  return {{DType::int64, Shape{multiply_extents(scores.count(0, 2), kept), 3}},
          {DType::int64, Shape{1}}};
}

}  // namespace forerun::op
