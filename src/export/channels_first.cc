#include "export/channels_first.h"

#include "export/lowering.h"
#include "graph/ops/spatial.h"
#include "graph/rewrite.h"
#include "passes/layout/axis_order.h"
#include "passes/layout/sink_transpose.h"
#include "passes/pipeline.h"

namespace forerun::exporter {
namespace {

// The order that takes axis 1 to the back.
Ints last_order(int rank) {
  Ints order{0};
  for (int axis = 2; axis < rank; ++axis) order.push_back(axis);
  order.push_back(1);
  return order;
}

Value wrap(const Site& site) {
  if (!site.node.op.is_one_of<op::Conv, op::ConvTranspose, op::Pool, op::Resize>()) return {};
  const Value y = site.copy()[0];
  if (y.is_constant()) return {};
  Op op = site.node.op;
  Values operands = site.operands;
  Value residual;
  Function activation;
  if (const auto* conv = site.op<op::Conv>()) {
    activation = conv->activation;
    residual = site[3];
    operands.resize(3);
  } else if (const auto* transposed = site.op<op::ConvTranspose>()) {
    activation = transposed->activation;
  }
  const Ints order = last_order(y.rank());
  operands[0] = passes::reorder(operands[0], passes::inverse_order(order));
  const Value first = apply(ChannelsFirst{op, to_channels_first(y).type()}, operands);
  return with_epilogue(transpose(first, order), residual, activation);
}

// The layout pass weighs what a transpose costs on Forerun's kernels. Here each one that follows a
// spatial op goes on for as long as the rank stays.
Value sink(const Site& site) {
  if (const auto* transpose = site.op<op::Transpose>()) {
    return site[0].is_constant() ? Value() : passes::reorder(site[0], transpose->order);
  }
  if (site.node.op.is_one_of<op::Reshape, op::Gather, op::Softmax>()) return {};
  const size_t count = site.op<op::ShapeOf>() != nullptr ? 1 : passes::sinkable_operands(site.node);
  Ints order;
  int rank = 0;
  for (size_t index = 0; index < count; ++index) {
    const Value operand = site[index];
    if (!operand || !operand.has_rank()) return {};
    rank = std::max(rank, operand.rank());
    const auto* transpose = operand.op<op::Transpose>();
    if (transpose != nullptr && !operand.is_constant() && operand.rank() > 2 &&
        transpose->order == last_order(operand.rank()) && operand.operand(0).has_rank()) {
      order = transpose->order;
    }
  }
  if (order.empty() || std::ssize(order) != rank) return {};
  if (site.op<op::ShapeOf>() != nullptr) {
    return gather(shape_of(site[0].operand(0)), site.builder.integers(order));
  }
  const Ints undo = passes::inverse_order(order);
  Values stored = site.operands;
  for (size_t index = 0; index < count; ++index) {
    stored[index] = (site[index].rank() == rank ? passes::reorder(site[index], undo)
                                                : passes::reorder_broadcast(site[index], undo));
  }
  return passes::sink_transpose(site, stored, order);
}

}  // namespace

Graph with_channels_first(const Graph& graph, Evaluator evaluator) {
  return passes::with_bodies(graph, [&](Graph part) {
    for (const auto rule : {wrap, sink}) {
      part = rewrite(part, evaluator, [&](const Site& site) {
        const Value result = rule(site);
        return result ? Values{result} : Values();
      });
    }
    return part;
  });
}

}  // namespace forerun::exporter
