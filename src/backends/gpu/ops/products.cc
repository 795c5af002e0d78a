// Lowers matrix products.
#include "backends/gpu/ops/products.h"

#include <utility>

#include "backends/gpu/language/block_weights.h"
#include "backends/gpu/ops/elementwise.h"
#include "backends/gpu/ops/tiled_product.h"
#include "graph/ops/products.h"

namespace forerun::gpu {
namespace {

// Has operand 1, a literal matrix of so many rows, uploaded transposed.
ExpressionRef transposed_weights(const Lowering& node, DType dtype, int64_t rows) {
  const BufferRef buffer = node.planner.allocate(dtype, node.literal(1)->count());
  buffer->literal = *node.literal(1);
  buffer->transposed_rows = rows;
  return Planner::contents(buffer, DType::float32);
}

ExpressionRef call_routine(const Lowering& node, const FusedProduct& fused,
                           const std::shared_ptr<const Routine>& routine, const ExpressionRef& b) {
  Planner& planner = node.planner;
  const auto operand = [&](const ExpressionRef& x) {
    return Binding{planner.stored_as(x, fused.dtype)};
  };
  BufferRef bias = planner.allocate(fused.dtype, fused.product.columns);
  if (node.has_input(2) && node.literal(2) == nullptr) {
    bias = planner.stored_as(node.input(2), fused.dtype);
  } else {
    bias->literal =
        node.has_input(2) ? *node.literal(2) : Tensor::zeros(fused.dtype, {bias->count});
  }
  const BufferRef result = planner.allocate(fused.dtype, fused.product.result_count());
  const auto workspace_bytes = static_cast<int64_t>(routine->workspace_bytes);
  std::vector<Binding> bindings{
      operand(node.input(0)),
      operand(routine->transposes_b ? transposed_weights(node, fused.dtype, fused.product.depth)
                                    : b),
      {bias},
      {result},
      {planner.allocate(DType::int32, divide_up(workspace_bytes + 1, 4))}};
  if (fused.has_residual) bindings.push_back(operand(node.input(3)));
  planner.add_step(routine, std::move(bindings), fused.product.flops());
  return apply_function(planner, routine->activates ? Function{} : fused.activation,
                        {Planner::contents(result, DType::float32)});
}

ExpressionRef lower(const op::MatMul& op, const Lowering& node) {
  const auto [batch, a_batch, b_batch, rows, depth, columns] =
      op.sizes(node.input_shape(0), node.input_shape(1));
  const int32_t producer = node.graph.values[node.node.inputs[1]].producer;
  const auto* blocks = producer >= 0 ? node.graph.nodes[producer].op.as<BlockWeights>() : nullptr;
  if (blocks != nullptr && batch.count() * rows <= few_rows) {
    return finish_sums(node, multiply_few_rows(node.planner, node.input(0), *blocks),
                       node.has_input(3), op.activation);
  }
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

ExpressionRef lower_product(const Lowering& node, const Product& product,
                            const Function& activation) {
  FusedProduct fused{product, node.planner.storage(DType::float32), node.has_input(3), activation};
  const bool is_one_literal = node.literal(1) != nullptr && product.batch.count() == 1;
  const bool untransposes = is_one_literal && product.b.column_stride != 1;
  if (untransposes) fused.product.b = {product.columns, 1, product.b.batch_strides};
  const ExpressionRef b =
      untransposes ? transposed_weights(node, fused.dtype, product.columns) : node.input(1);
  if (is_one_literal) {
    if (const auto routine = node.planner.device().find_routine(fused)) {
      return call_routine(node, fused, routine, b);
    }
  }
  return finish_sums(node, tiled_product(node.planner, fused.product, node.input(0), b),
                     fused.has_residual, activation);
}

LoweringTable product_lowerings() {
  static constexpr LoweringRow rows[] = {row<op::MatMul, lower, on_floats>};
  return rows;
}

}  // namespace forerun::gpu
