#include "passes/fold_padding.h"

#include "graph/ops/movement.h"
#include "graph/ops/spatial.h"
#include "graph/rewrite.h"

namespace forerun::passes {
namespace {

// Adds the padding that gives `x` to the window, if it is zeros on the spatial axes alone.
bool absorb(op::Window& window, Value x) {
  const auto* pad = x.op<op::Pad>();
  if (pad == nullptr || pad->mode != op::Pad::constant || window.padding != op::Window::listed ||
      (x.operand(1) && x.operand(1).number() != 0.0) || !x.operand(2).is_constant() ||
      !x.operand(3).is_constant()) {
    return false;
  }
  const auto add = [](Ints& pads, const Ints& more) {
    if (more.size() < 3 || more.front() != 0 || more.back() != 0) return false;
    pads.resize(more.size() - 2);
    for (size_t axis = 0; axis < pads.size(); ++axis) pads[axis] += more[axis + 1];
    return true;
  };
  return add(window.pads_before, x.operand(2).integers()) &&
         add(window.pads_after, x.operand(3).integers());
}

template <class Windowed>
Values fold_into(Windowed op, const Site& site) {
  if (!absorb(op.window, site[0])) return {};
  Values operands = site.operands;
  operands[0] = site[0].operand(0);
  return site.builder.add(op, operands);
}

}  // namespace

Graph fold_padding(const Graph& graph, Evaluator evaluator) {
  return rewrite(graph, evaluator, [](const Site& site) -> Values {
    if (const auto* conv = site.op<op::Conv>()) return fold_into(*conv, site);
    const auto* pool = site.op<op::Pool>();
    if (pool == nullptr || pool->kind == op::Pool::max || pool->ceil_mode) return {};
    const auto none = [](const Ints& pads) { return pads == Ints(pads.size()); };
    if (!none(pool->window.pads_before) || !none(pool->window.pads_after)) return {};
    op::Pool padded = *pool;
    padded.kind = op::Pool::padded_average;
    return fold_into(padded, site);
  });
}

}  // namespace forerun::passes
