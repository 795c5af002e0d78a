#include "passes/loops/all_steps.h"

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/ops/products.h"

namespace forerun::passes {
namespace {

// The axes of one step, as axes of all steps.
Ints shifted(Ints axes) {
  for (int64_t& axis : axes) axis += axis >= 0 ? 1 : 0;
  return axes;
}

}  // namespace

void AllSteps::add(Value x, Value steps) {
  std::erase_if(known_, [](const auto& entry) { return !entry.second; });
  known_[x.id()] = steps;
}

Value AllSteps::find(Value x, int depth) {
  constexpr int deepest = 64;
  if (const auto found = known_.find(x.id()); found != known_.end()) return found->second;
  if (depth == deepest || !x.has_rank() || x.rank() == Shape::max_rank || !loop_.varies(x))
    return {};
  const Value steps = compute(x, depth + 1);
  return known_[x.id()] = steps;
}

Value AllSteps::gather_steps(Value x, int depth) {
  const op::Gather& gather = *x.op<op::Gather>();
  const Value table = x.operand(0);
  const Value index = x.operand(1);
  if (gather.batch_axes != 0 || loop_.varies(table)) return {};
  const int axis = normalize_axis(gather.axis, table.rank());
  if (!loop_.is_counter(index) || index.rank() != 0) {
    const Value indices = find(index, depth);
    return indices ? move_axis(apply(gather, {table, indices}), axis, 0) : Value();
  }
  // The reshape fails where the table is too short, as the loop would.
  const Value rows = slice(move_axis(table, axis, 0), 0, x.builder().integers({0}), count_);
  return reshape(rows, concat({count_, extents_of(rows, 1)}, 0));
}

Value AllSteps::compute(Value x, int depth) {
  Builder& builder = x.builder();
  if (loop_.is_counter(x)) {
    const Value numbers = apply(op::Range{}, {builder.scalar(DType::int64, 0), squeeze(count_, {0}),
                                              builder.scalar(DType::int64, 1)});
    return reshape(cast(numbers, x.dtype()), concat({count_, shape_of(x)}, 0));
  }
  const Node* node = x.producer();
  if (node == nullptr) return {};
  if (node->op.is<op::Gather>()) return gather_steps(x, depth);

  Values operands;
  const bool broadcasts = node->op.is_one_of<op::Map, op::Cast>();
  for (size_t index = 0; index < node->inputs.size(); ++index) {
    const Value operand = x.operand(index);
    const bool varies = loop_.varies(operand);
    if (!broadcasts && varies != (index == 0)) return {};
    Value steps = varies ? find(operand, depth) : operand;
    if (varies && !steps) return {};
    while (broadcasts && varies && steps.rank() <= x.rank()) steps = unsqueeze(steps, {1});
    operands.push_back(steps);
  }
  if (broadcasts) return apply(node->op, operands);
  if (const auto* added = x.op<op::Unsqueeze>())
    return unsqueeze(operands[0], shifted(added->axes));
  if (const auto* dropped = x.op<op::Squeeze>(); dropped != nullptr && !dropped->axes.empty()) {
    return squeeze(operands[0], shifted(dropped->axes));
  }
  if (node->op.is<op::Reshape>() && x.type().is_static()) {
    return reshape(operands[0], concat({count_, shape_of(x)}, 0));
  }
  const auto* product = x.op<op::MatMul>();
  const bool by_rows = product != nullptr && !product->transpose_a && !x.operand(3) &&
                       operands[1].has_rank() && operands[1].rank() == 2;
  return by_rows ? apply(*product, operands) : Value();
}

}  // namespace forerun::passes
