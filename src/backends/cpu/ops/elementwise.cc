// Lowers the element-wise ops, which all run on one engine.
#include "kernels/elementwise/elementwise.h"

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "backends/cpu/lowerings.h"
#include "graph/ops/elementwise.h"

namespace forerun::cpu {
namespace {

void lower_formula(std::span<const Term> formula, Lowering& node) {
  const size_t count = node.input_count();
  const Shape& shape = node.output_shape();
  std::vector<Strides> strides(count);
  std::vector<kernels::Elementwise::Array> operands;
  std::vector<Buffer> inputs;
  for (size_t i = 0; i < count; ++i) {
    strides[i] = row_major_strides(node.input_shape(i));
    operands.push_back({node.input_dtype(i), &node.input_shape(i), &strides[i]});
    inputs.push_back(node.input(i));
  }
  const Strides result_strides = row_major_strides(shape);
  const kernels::Elementwise pass(formula, operands,
                                  {node.output_dtype(), &shape, &result_strides});

  for (size_t i = 0; i < count; ++i) {
    if (node.input_shape(i).count() == shape.count() && node.overwrite(i)) break;
  }
  std::string label;
  bool keeps_denormals = false;  // A logarithm tells them from zero.
  for (const Term& term : formula) {
    label += (label.empty() ? "" : "+") + std::string(to_string(term.function.kind));
    keeps_denormals |= term.function.kind == Function::log;
  }
  node.emit(
      [pass, inputs, keeps_denormals, output = node.output()](const Frame& frame) {
        std::optional<DenormalMode> mode;
        if (keeps_denormals) mode.emplace(DenormalMode::keep);
        std::array<const void*, most_formula_operands> data;
        for (size_t i = 0; i < inputs.size(); ++i) data[i] = frame.at(inputs[i]);
        pass(data.data(), frame.at(output), frame.workers);
      },
      0, label);
}

void lower(const op::Map& op, Lowering& node) {
  if (op.function.kind == Function::identity) return node.alias(0);
  const Term term{op.function, {0, 1, 2}};
  lower_formula({&term, 1}, node);
}

void lower(const op::MapChain& op, Lowering& node) { lower_formula(op.formula, node); }

void lower(const op::Cast& op, Lowering& node) {
  const DType from = node.input_dtype(0);
  const bool same_bits =
      from == op.to || (size_of(from) == size_of(op.to) && !is_float(from) && is_integer(op.to));
  if (same_bits) return node.alias(0);
  lower_formula({}, node);
}

}  // namespace

LoweringTable elementwise_lowerings() {
  static constexpr LoweringRow rows[] = {row<op::Map, lower>, row<op::MapChain, lower>,
                                         row<op::Cast, lower>};
  return rows;
}

}  // namespace forerun::cpu
