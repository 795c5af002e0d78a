#include "graph/ops/products.h"

#include <algorithm>

#include "graph/ops/checks.h"

namespace forerun::op {

MatMul::Sizes MatMul::sizes(const Shape& a, const Shape& b) const {
  if (a.rank() == 0 || b.rank() == 0) invalid("a product of shapes {} and {} has no matrix", a, b);
  Sizes sizes{.a_batch = a.slice(0, std::max(a.rank() - 2, 0)),
              .b_batch = b.slice(0, std::max(b.rank() - 2, 0)),
              .rows = a.rank() == 1 ? 1 : a[a.rank() - (transpose_a ? 1 : 2)],
              .depth = a.rank() == 1 ? a[0] : a[a.rank() - (transpose_a ? 2 : 1)],
              .columns = b.rank() == 1 ? 1 : b[b.rank() - (transpose_b ? 2 : 1)]};
  const int64_t b_depth = b.rank() == 1 ? b[0] : b[b.rank() - (transpose_b ? 1 : 2)];
  if (extents_differ(sizes.depth, b_depth)) {
    invalid("shapes {} and {} cannot be multiplied: the first has {} columns, expected {}", a, b,
            sizes.depth, b_depth);
  }
  sizes.batch = broadcast_shapes(sizes.a_batch, sizes.b_batch);
  return sizes;
}

Types MatMul::infer(const Operands& in) const {
  const DType dtype = in[0].dtype;
  expect_dtype(in[1], dtype, "the second factor");
  if (!in[0].shape || !in[1].shape) return {{dtype}};
  const Sizes product = sizes(*in[0].shape, *in[1].shape);
  Shape result = product.batch;
  if (in[0].shape->rank() > 1) result.push_back(product.rows);
  if (in[1].shape->rank() > 1) result.push_back(product.columns);
  expect_optional(in, 2, dtype, {product.columns}, "the bias");
  expect_optional(in, 3, dtype, result, "the residual");
  return {{dtype, result}};
}

Types Attention::infer(const Operands& in) const {
  constexpr int64_t any = Shape::free;
  expect_float(in[0], "the query");
  for (size_t index = 1; index < in.size(); ++index) {
    if (in.has(index)) expect_dtype(in[index], in[0].dtype, "an operand");
  }
  const Shape query = expect_rank(in[0], 4, "the query");
  const Shape key = expect_shape(in[1], {query[0], any, any, query[3]}, "the key");
  const Shape value = expect_shape(in[2], {key[0], key[1], key[2], any}, "the value");
  if (value[2] == 0 || (query[2] != any && value[2] != any && query[2] % value[2] != 0)) {
    invalid("{} query heads cannot share {} key heads", query[2], value[2]);
  }
  if (in.has(3) && in[3].shape) {
    const Shape scores{value[0], query[2], query[1], value[1]};
    if (!broadcast_shapes(scores, *in[3].shape).admits(scores)) {
      invalid("a mask of shape {} does not fit scores of shape {}", *in[3].shape, scores);
    }
  }
  return {{in[0].dtype, Shape{value[0], query[1], query[2], value[3]}}};
}

Types Recurrent::infer(const Operands& in) const {
  constexpr int64_t any = Shape::free;
  const DType dtype = in[inputs].dtype;
  expect_float(in[inputs], "the input");
  expect_dtype(in[weights], dtype, "the recurrent kernel");
  const int64_t ways = directions();
  const Shape kernel = expect_shape(in[weights], {ways, any, any}, "the recurrent kernel");
  const int64_t width = kernel[1];
  const int64_t units = in.has(projection) ? in[projection].extent(1) : width;
  const int64_t columns = multiply_extents(units, cell.gates());
  expect_shape(in[weights], {ways, width, columns}, "the recurrent kernel");
  const Shape x = expect_shape(in[inputs], {any, any, multiply_extents(columns, ways)},
                               "the product of the input and the kernel");
  const Shape hidden{ways, x[0], width}, memory{ways, x[0], units};
  expect_optional(in, recurrent_bias, dtype, {ways, units}, "the recurrent bias");
  expect_optional(in, mask, DType::boolean, {x[0], x[1]}, "the mask");
  expect_optional(in, initial_hidden, dtype, hidden, "the initial state");
  expect_optional(in, initial_cell, dtype, memory, "the initial cell state");
  expect_optional(in, peepholes, dtype, {ways, 3, units}, "the tensor of peepholes");
  expect_optional(in, projection, dtype, {ways, units, width}, "the projection");

  Types results = {{dtype, Shape{x[0], x[1], multiply_extents(width, ways)}}, {dtype, hidden}};
  if (cell.kind == RecurrentCell::lstm) {
    results.push_back({dtype, memory});
  } else if (in.has(projection)) {
    invalid("only an LSTM has a projection");
  }
  return results;
}

}  // namespace forerun::op
