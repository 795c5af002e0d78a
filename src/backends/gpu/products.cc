// Lowers matrix products.
#include "backends/gpu/products.h"

#include <utility>

#include "backends/gpu/elementwise.h"
#include "backends/gpu/tiled_product.h"
#include "graph/ops/products.h"

namespace forerun::gpu {
namespace {

// Has operand 1, a literal matrix of so many rows, uploaded transposed, so that it is read along
// rows.
ExpressionRef transposed_weights(const Lowering& node, int64_t rows) {
  const BufferRef buffer =
      node.planner.allocate(node.planner.storage(DType::float32), node.literal(1)->count());
  buffer->literal = *node.literal(1);
  buffer->transposed_rows = rows;
  return Planner::contents(buffer, DType::float32);
}

ExpressionRef lower(const op::MatMul& op, const Lowering& node) {
  const auto [batch, a_batch, b_batch, rows, depth, columns] =
      op.sizes(node.input_shape(0), node.input_shape(1));
  Product product{batch,
                  rows,
                  depth,
                  columns,
                  Matrices::dense(a_batch, batch, rows, depth, op.transpose_a && rows > 1),
                  Matrices::dense(b_batch, batch, depth, columns, op.transpose_b && columns > 1),
                  Matrices::dense(batch, batch, rows, columns)};
  if (b_batch.count() == 1 && product.a.row_stride == depth) {
    product.rows *= std::exchange(product.batch, {}).count();
  }
  return lower_product(node, product, op.activation);
}

}  // namespace

ExpressionRef finish_sums(const Lowering& node, ExpressionRef sums, bool has_residual,
                          const Function& activation) {
  Planner& planner = node.planner;
  if (node.has_input(2)) {
    const ExpressionRef bias = node.input(2);
    const IndexMap along_rows({sums->count / bias->count, bias->count}, {0, 1});
    sums = apply_function(planner, {Function::add}, {sums, planner.view(bias, along_rows)});
  }
  if (has_residual) sums = apply_function(planner, {Function::add}, {node.input(3), sums});
  return apply_function(planner, activation, {sums});
}

ExpressionRef lower_product(const Lowering& node, Product product, const Function& activation) {
  ExpressionRef b = node.input(1);
  if (node.literal(1) != nullptr && product.batch.count() == 1 && product.b.column_stride != 1) {
    b = transposed_weights(node, product.columns);
    product.b = {product.columns, 1, product.b.batch_strides};
  }
  return finish_sums(node, tiled_product(node.planner, product, node.input(0), b),
                     node.has_input(3), activation);
}

LoweringTable product_lowerings() {
  static constexpr LoweringRow rows[] = {row<op::MatMul, lower, on_floats>};
  return rows;
}

}  // namespace forerun::gpu
