// Lowers the ops that combine the elements along some axes.
#include "graph/ops/reduction.h"

#include <algorithm>
#include <bit>

#include "backends/cpu/lowerings.h"
#include "backends/cpu/passes/fuse_variances.h"
#include "kernels/movement/copy.h"
#include "kernels/reduce/normalize.h"
#include "kernels/reduce/reduce.h"

namespace forerun::cpu {
namespace {

using kernels::Lines;

// Emits the step of an op for the lines, the operand and the result that it is given.
using EmitLines = FunctionRef<void(Lines, Buffer, Buffer)>;

// Has the op work on a transpose of [outer, length, inner], and puts its result back in order.
void emit_transposed(Lowering& node, Lines lines, std::array<int, 3> order, EmitLines emit) {
  const auto emit_copy = [&](DType dtype, const Shape& shape, Buffer from, Buffer to, bool back) {
    const Strides dense = row_major_strides(shape);
    Strides moved = dense;
    for (int64_t place = 2, stride = 1; place >= 0; stride *= shape[order[place--]]) {
      moved[order[place]] = stride;
    }
    const kernels::StridedCopy copy(size_of(dtype), shape, back ? moved : dense,
                                    back ? dense : moved);
    node.emit([=](const Frame& frame) { copy(frame.at(from), frame.at(to), frame.workers); }, 0,
              "Transpose");
  };
  const Shape given{lines.outer, lines.length, lines.inner};
  const Shape result{lines.outer, node.output_shape().count() / (lines.outer * lines.inner),
                     lines.inner};
  const Buffer x = node.scratch(given.count() * size_of(node.input_dtype(0)));
  const Buffer y = node.scratch(result.count() * size_of(node.output_dtype()));
  emit_copy(node.input_dtype(0), given, node.input(0), x, false);
  const auto axis = std::find(order.begin(), order.end(), 1) - order.begin();
  emit(Lines::along({given[order[0]], given[order[1]], given[order[2]]}, axis), x, y);
  emit_copy(node.output_dtype(), result, y, node.output(), true);
}

// Many small groups of columns would leave most SIMD lanes empty, so the groups become the lanes.
// `takes_rows` says that the kernel sees to short rows itself.
void emit_lines(Lowering& node, Lines lines, bool takes_rows, EmitLines emit) {
  const bool is_small = lines.length > 1 && lines.length < 16 && lines.inner < 8;
  if (is_small && lines.outer >= 32 && node.input_dtype(0) == DType::float32 &&
      (lines.inner > 1 || !takes_rows)) {
    return emit_transposed(node, lines, {1, 2, 0}, emit);
  }
  emit(lines, node.input(0), node.output());
}

void lower(const op::Reduce& op, Lowering& node) {
  const Shape& shape = node.input_shape(0);
  if (shape.count() == node.output_shape().count()) return node.alias(0);
  const Reduction reduction =
      op.zero_if_empty && shape.count() == 0 ? Reduction::sum : op.reduction;
  const auto emit = [&](const Shape& given, unsigned axes, Buffer x, Buffer y) {
    const kernels::Reduce reduce(reduction, node.input_dtype(0), given, axes, node.output_dtype());
    const Buffer scratch = node.scratch(reduce.scratch_bytes());
    node.emit([=](const Frame& frame) {
      reduce(frame.at(x), frame.at(y), frame.at(scratch), frame.workers);
    });
  };
  const unsigned axes = axis_mask(op.axes, shape.rank());
  if (!std::has_single_bit(axes)) return emit(shape, axes, node.input(0), node.output());
  emit_lines(node, Lines::along(shape, op.axes[0]), true, [&](Lines lines, Buffer x, Buffer y) {
    emit({lines.outer, lines.length, lines.inner}, 0b010, x, y);
  });
}

void lower(const Variance& op, Lowering& node) {
  const Shape& shape = node.input_shape(0);
  const kernels::Reduce reduce(op.reduce.reduction, DType::float32, shape,
                               axis_mask(op.reduce.axes, shape.rank()), DType::float32);
  const Buffer scratch = node.scratch(reduce.scratch_bytes());
  node.emit([=, x = node.input(0), centers = node.input(1), y = node.output()](const Frame& frame) {
    reduce(frame.at(x), frame.at(y), frame.at(scratch), frame.workers, frame.at<float>(centers));
  });
}

void lower(const op::ArgReduce& op, Lowering& node) {
  const auto given = Lines::along(node.input_shape(0), op.axis);
  if (given.length == 0) {
    misuse("axis {} of the shape {} has no element to pick", op.axis, node.input_shape(0));
  }
  const DType dtype = node.input_dtype(0);
  emit_lines(node, given, true, [&](Lines lines, Buffer x, Buffer indices) {
    node.emit([=](const Frame& frame) {
      kernels::arg_reduce(dtype, frame.at(x), frame.at<int64_t>(indices), lines, op.largest,
                          op.last_of_equals, frame.workers);
    });
  });
}

void lower(const op::Accumulate& op, Lowering& node) {
  if (op.reduction != Reduction::sum && op.reduction != Reduction::product) {
    unsupported("only sums and products can be accumulated");
  }
  const auto given = Lines::along(node.input_shape(0), op.axis);
  const kernels::Accumulation how{op.reduction, op.exclusive, op.reverse};
  const DType dtype = node.input_dtype(0);
  emit_lines(node, given, false, [&](Lines lines, Buffer x, Buffer y) {
    node.emit([=](const Frame& frame) {
      kernels::accumulate(dtype, frame.at(x), frame.at(y), lines, how, frame.workers);
    });
  });
}

void lower(const op::Softmax& op, Lowering& node) {
  const auto given = Lines::along(node.input_shape(0), op.axis);
  const DType dtype = node.input_dtype(0);
  const auto emit = [&](Lines lines, Buffer x, Buffer y) {
    node.emit([=](const Frame& frame) {
      kernels::softmax(dtype, frame.at(x), frame.at(y), lines, op.logarithm, frame.workers);
    });
  };
  node.overwrite(0);
  // A few long columns would leave most lanes empty too, and are made rows.
  if (given.inner > 1 && given.inner < 8 && given.length >= 16) {
    return emit_transposed(node, given, {0, 2, 1}, emit);
  }
  emit_lines(node, given, true, emit);
}

void lower(const op::LayerNorm& op, Lowering& node) {
  const auto lines = Lines::along(node.input_shape(0), -1);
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
  static constexpr LoweringRow rows[] = {row<op::Reduce, lower>,     row<op::ArgReduce, lower>,
                                         row<op::Accumulate, lower>, row<op::Softmax, lower>,
                                         row<op::LayerNorm, lower>,  row<Variance, lower>};
  return rows;
}

}  // namespace forerun::cpu
