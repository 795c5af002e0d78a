#include "passes/fuse/fold_padding.h"

#include <algorithm>
#include <cmath>

#include "graph/near_misses.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/movement.h"
#include "graph/ops/spatial.h"
#include "passes/match.h"

namespace forerun::passes {
namespace {

// Adds the padding that gives `x` to the window, if it is `fill` on the spatial axes alone.
bool absorb(op::Window& window, Value x, double fill) {
  const auto* pad = x.op<op::Pad>();
  if (pad == nullptr || pad->mode != op::Pad::constant || window.padding != op::Window::listed ||
      (x.operand(1) ? x.operand(1).number() : 0.0) != fill || !x.operand(2).is_constant() ||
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

// Whether x is a Dequantize with one positive scale and one zero point.
bool is_dequantized(Value x) {
  return x.op<op::Dequantize>() != nullptr && x.operand(1).number() > 0.0 && x.operand(2).number();
}

// Absorbs real zeros, which may be added to integers before their Dequantize.
bool absorb_zeros(op::Window& window, Value x) {
  return is_dequantized(x) ? absorb(window, x.operand(0), *x.operand(2).number())
                           : absorb(window, x, 0);
}

template <class Windowed>
Values fold_into(Windowed op, const Site& site) {
  const Value x = site[0];
  if (!absorb_zeros(op.window, x)) {
    if (x.op<op::Pad>() != nullptr) {
      missed(site.builder, "padding", "only zeros on spatial axes join a window's listed padding");
    }
    return {};
  }
  Values operands = site.operands;
  operands[0] = x.operand(0);
  if (is_dequantized(x)) {
    operands[0] = apply(x.producer()->op, {x.operand(0).operand(0), x.operand(1), x.operand(2)});
  }
  return site.builder.add(op, operands);
}

// Whether no element of the padded x is below the zero that padding adds: after a ReLU, or where
// the zero point is the lowest integer.
bool never_negative(Value x) {
  if (is_dequantized(x)) {
    return x.operand(2).number() == to_number(scalar_tensor(x.operand(2).dtype(), -INFINITY));
  }
  const Function function = function_of(x.operand(0));
  return function.kind == Function::clamp && std::min(function.alpha, function.beta) >= 0;
}

// Such padding changes no maximum whose window also holds a real cell.
bool zeros_never_win(const op::Pool& pool, Value padded) {
  op::Window window;
  if (!absorb_zeros(window, padded) ||
      pool.window.dilations != Ints(pool.window.dilations.size(), 1))
    return false;
  for (size_t axis = 0; axis < pool.taps.size(); ++axis) {
    if (std::max(window.pads_before[axis], window.pads_after[axis]) >= pool.taps[axis])
      return false;
  }
  return never_negative(padded);
}

}  // namespace

Graph fold_padding(Graph graph, Evaluator evaluator) {
  if (!contains<op::Pad>(graph)) return graph;
  return rewrite(graph, evaluator, [](const Site& site) -> Values {
    if (const auto* conv = site.op<op::Conv>()) return fold_into(*conv, site);
    const auto* pool = site.op<op::Pool>();
    const auto none = [](const Ints& pads) { return pads == Ints(pads.size()); };
    if (pool == nullptr || pool->ceil_mode || !none(pool->window.pads_before) ||
        !none(pool->window.pads_after))
      return {};
    if (pool->kind == op::Pool::max)
      return zeros_never_win(*pool, site[0]) ? fold_into(*pool, site) : Values();
    op::Pool padded = *pool;
    padded.kind = op::Pool::padded_average;
    return fold_into(padded, site);
  });
}

}  // namespace forerun::passes
