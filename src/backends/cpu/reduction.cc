// Lowers the ops that combine the elements along some axes.
#include "graph/ops/reduction.h"

#include "backends/cpu/lowerings.h"
#include "kernels/copy.h"
#include "kernels/normalize.h"
#include "kernels/reduce.h"

namespace forerun::cpu {
namespace {

void lower(const op::Reduce& op, Lowering& node) {
  const Shape& shape = node.input_shape(0);
  if (shape.count() == node.output_shape().count()) return node.alias(0);
  const kernels::Reduce reduce(op.reduction, node.input_dtype(0), shape,
                               axis_mask(op.axes, shape.rank()), node.output_dtype());
  const Buffer x = node.input(0), y = node.output();
  const Buffer scratch = node.scratch(reduce.scratch_bytes());
  node.emit([=](const Frame& frame) {
    reduce(frame.at(x), frame.at(y), frame.at(scratch), frame.workers);
  });
}

void lower(const op::ArgReduce& op, Lowering& node) {
  const auto lines = kernels::Lines::along(node.input_shape(0), op.axis);
  if (lines.length == 0) {
    misuse("axis {} of the shape {} has no element to pick", op.axis, node.input_shape(0));
  }
  const DType dtype = node.input_dtype(0);
  const Buffer x = node.input(0), indices = node.output();
  node.emit([=](const Frame& frame) {
    kernels::arg_reduce(dtype, frame.at(x), frame.at<int64_t>(indices), lines, op.largest,
                        op.last_of_equals, frame.workers);
  });
}

void lower(const op::Accumulate& op, Lowering& node) {
  if (op.reduction != Reduction::sum && op.reduction != Reduction::product) {
    unsupported("only sums and products can be accumulated");
  }
  const auto lines = kernels::Lines::along(node.input_shape(0), op.axis);
  const kernels::Accumulation how{op.reduction, op.exclusive, op.reverse};
  const DType dtype = node.input_dtype(0);
  const Buffer x = node.input(0), y = node.output();
  node.emit([=](const Frame& frame) {
    kernels::accumulate(dtype, frame.at(x), frame.at(y), lines, how, frame.workers);
  });
}

// A few long columns would leave most SIMD lanes empty, so they are made rows for the while.
void lower_through_rows(const op::Softmax& op, kernels::Lines lines, Lowering& node) {
  const DType dtype = node.input_dtype(0);
  const Shape shape{lines.outer, lines.inner, lines.length};
  const Strides as_columns{lines.inner * lines.length, 1, lines.inner};
  const kernels::StridedCopy to_rows(size_of(dtype), shape, as_columns, row_major_strides(shape));
  const kernels::StridedCopy back(size_of(dtype), shape, row_major_strides(shape), as_columns);
  const Buffer x = node.input(0), y = node.output();
  const Buffer scratch = node.scratch(shape.count() * size_of(dtype));
  node.emit([=](const Frame& frame) {
    void* rows = frame.at(scratch);
    to_rows(frame.at(x), rows, frame.workers);
    kernels::softmax(dtype, rows, rows, kernels::Lines::along(shape, -1), op.logarithm,
                     frame.workers);
    back(rows, frame.at(y), frame.workers);
  });
}

void lower(const op::Softmax& op, Lowering& node) {
  const auto lines = kernels::Lines::along(node.input_shape(0), op.axis);
  if (lines.inner > 1 && lines.inner < 8 && lines.length >= 16)
    return lower_through_rows(op, lines, node);
  const DType dtype = node.input_dtype(0);
  node.overwrite(0);
  const Buffer x = node.input(0), y = node.output();
  node.emit([=](const Frame& frame) {
    kernels::softmax(dtype, frame.at(x), frame.at(y), lines, op.logarithm, frame.workers);
  });
}

void lower(const op::LayerNorm& op, Lowering& node) {
  const auto lines = kernels::Lines::along(node.input_shape(0), -1);
  const kernels::LayerNorm norm{lines.outer, lines.length, op.epsilon, op.center};
  const DType dtype = node.input_dtype(0);
  node.overwrite(0);
  const Buffer x = node.input(0), scale = node.input(1), bias = node.input(2), y = node.output();
  node.emit([=](const Frame& frame) {
    kernels::layer_norm(dtype, norm, frame.at(x), frame.at(scale), frame.at(bias), frame.at(y),
                        frame.workers);
  });
}

}  // namespace

LoweringTable reduction_lowerings() {
  static constexpr LoweringRow rows[] = {row<op::Reduce, lower>, row<op::ArgReduce, lower>,
                                         row<op::Accumulate, lower>, row<op::Softmax, lower>,
                                         row<op::LayerNorm, lower>};
  return rows;
}

}  // namespace forerun::cpu
