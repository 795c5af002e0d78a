#include "passes/recover/phase.h"

#include <numbers>

#include "graph/arithmetic.h"
#include "graph/ops/fourier.h"
#include "graph/ops/indexing.h"
#include "graph/ops/movement.h"
#include "passes/match.h"

namespace forerun::passes {
namespace {

bool is_from_fourier(Value x) {
  for (const Node* node = nullptr; (node = x.producer()) != nullptr; x = x.operand(0)) {
    if (node->op.is<op::Fourier>()) return true;
    const bool moves =
        node->op.is_one_of<op::Transpose, op::Gather, op::Slice, op::Concat, op::Cast>();
    if (!moves && !only_reshapes(node->op)) return false;
  }
  return false;
}

// Whether `test` is x < 0, or with `zero_first` 0 < x.
bool compares_with_zero(Value test, Value x, bool zero_first) {
  return is_map(test, Function::less) && test.operand(zero_first ? 1 : 0) == x &&
         plain_number(test.operand(zero_first ? 0 : 1), x) == 0.0;
}

bool is_shifted(Value value, Value x, double offset) {
  const std::optional<Affine> step = affine_step(value);
  return step && step->x == x && step->scale == 1 && is_about(step->offset, offset);
}

// select(x < 0, select(0 < y, angle + pi, angle - pi), angle)
Value recover_angle(Value result) {
  if (!is_map(result, Function::select)) return {};
  const Value turned = result.operand(1), angle = result.operand(2);
  if (!is_map(turned, Function::select) || !is_map(angle, Function::atan) ||
      !is_map(angle.operand(0), Function::divide)) {
    return {};
  }
  const Value y = angle.operand(0).operand(0), x = angle.operand(0).operand(1);
  const bool matches = compares_with_zero(result.operand(0), x, false) &&
                       compares_with_zero(turned.operand(0), y, true) &&
                       is_shifted(turned.operand(1), angle, std::numbers::pi) &&
                       is_shifted(turned.operand(2), angle, -std::numbers::pi);
  return matches && is_from_fourier(y) ? map(Function::atan2, y, x) : Value();
}

}  // namespace

Graph recover_phase(Graph graph, Evaluator evaluator) {
  if (!contains<op::Fourier>(graph) || !contains(graph, Function::atan)) return graph;
  return rewrite_results(
      graph, evaluator, [](const Op& op) { return op.is<op::Map>(); },
      [](const Site& /*site*/, Value result) { return recover_angle(result); });
}

}  // namespace forerun::passes
