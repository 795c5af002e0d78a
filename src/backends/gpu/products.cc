// Lowers matrix products and attention.
#include "backends/gpu/products.h"

#include <utility>

#include "backends/gpu/elementwise.h"
#include "backends/gpu/reduction.h"
#include "backends/gpu/tiled_product.h"
#include "graph/ops/products.h"

namespace forerun::gpu {
namespace {

// Dense matrices of [rows, columns], stored transposed or not, that broadcast to `batch`.
Matrices dense_matrices(const Shape& own_batch, const Shape& batch, int64_t rows, int64_t columns,
                        bool transposed) {
  Strides strides = broadcast_strides(own_batch, row_major_strides(own_batch), batch);
  for (int64_t& stride : strides) stride *= rows * columns;
  return transposed ? Matrices{1, rows, strides} : Matrices{columns, 1, strides};
}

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
  Product product{batch,
                  rows,
                  depth,
                  columns,
                  dense_matrices(a_batch, batch, rows, depth, op.transpose_a && rows > 1),
                  dense_matrices(b_batch, batch, depth, columns, op.transpose_b && columns > 1),
                  dense_matrices(batch, batch, rows, columns, false)};
  if (b_batch.count() == 1 && product.a.row_stride == depth) {
    product.rows *= std::exchange(product.batch, {}).count();
  }
  return lower_product(node, product, op.activation);
}

bool supports(const op::Attention& /*op*/, const BoundNode& node) {
  return node.input_shape(1)[1] <= longest_row(node.traits);
}

// Two products whose strides pick the heads out, with a softmax between them.
ExpressionRef lower(const op::Attention& op, const Lowering& node) {
  Planner& planner = node.planner;
  const Shape &query = node.input_shape(0), &value = node.input_shape(2);
  const int64_t queries = query[1], heads = query[2], depth = query[3];
  const int64_t keys = value[1], key_heads = value[2], width = value[3], share = heads / key_heads;
  const Shape batch{query[0], key_heads, share};
  const auto by_head = [&](int64_t size) {
    return Matrices{heads * size, 1, {queries * heads * size, share * size, size}};
  };
  const auto by_key_head = [&](int64_t size) {
    return Matrices{key_heads * size, 1, {keys * key_heads * size, size, 0}};
  };
  Matrices transposed_keys = by_key_head(depth);
  std::swap(transposed_keys.row_stride, transposed_keys.column_stride);
  const Matrices dense_scores = dense_matrices(batch, batch, queries, keys, false);

  ExpressionRef scores = tiled_product(
      planner, {batch, queries, depth, keys, by_head(depth), transposed_keys, dense_scores},
      node.input(0), node.input(1));
  scores = apply_function(planner, {Function::multiply},
                          {scores, Planner::number(DType::float32, scores->count, op.scale)});
  if (node.has_input(3)) {
    const ExpressionRef mask =
        planner.broadcast(node.input(3), node.input_shape(3), {query[0], heads, queries, keys});
    scores = apply_function(planner, {Function::add}, {scores, mask});
  }
  return tiled_product(
      planner, {batch, queries, keys, width, dense_scores, by_key_head(width), by_head(width)},
      softmax(planner, scores, keys, 1, false), node.input(2));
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
  static constexpr LoweringRow rows[] = {row<op::Attention, lower, supports>,
                                         row<op::MatMul, lower, on_floats>};
  return rows;
}

}  // namespace forerun::gpu
