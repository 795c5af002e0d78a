#include "passes/recover/activations.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "graph/arithmetic.h"
#include "passes/match.h"

namespace forerun::passes {
namespace {

bool is_near(const Cubic& a, const Cubic& b) {
  return std::equal(a.begin(), a.end(), b.begin(), is_about);
}

// A clamp or a hard sigmoid, as low + (high - low) * clamp(slope * operand + middle, 0, 1).
struct Ramp {
  double low, high, slope, middle;
};

std::optional<Ramp> as_ramp(const Function& function) {
  const double alpha = function.alpha;
  const double beta = function.beta;
  if (function.kind == Function::hard_sigmoid) return Ramp{0, 1, alpha, beta};
  if (function.kind != Function::clamp || !std::isfinite(beta - alpha) || alpha >= beta) {
    return std::nullopt;
  }
  return Ramp{alpha, beta, 1 / (beta - alpha), -alpha / (beta - alpha)};
}

// x * gate = coefficient * kind(x)
struct Gated {
  Function::Kind kind;
  double coefficient;
};

std::optional<Gated> match_gate(const Affine& gate, Value x) {
  const Function function = function_of(gate.x);
  if (function.kind == Function::identity || function.arity() != 1) return std::nullopt;
  const std::optional<Cubic> argument = as_cubic(gate.x.operand(0), x);
  if (!argument) return std::nullopt;

  if (function.kind == Function::sigmoid && gate.offset == 0 && *argument == Cubic{0, 1}) {
    return Gated{Function::swish, gate.scale};
  }
  // erf and tanh are odd, so the sign may stand inside or outside.
  const double sign = std::copysign(1.0, (*argument)[1]);
  if (is_about(gate.scale * sign, gate.offset)) {
    const double root = sign * std::sqrt(2 / std::numbers::pi);
    if (function.kind == Function::erf && is_near(*argument, {0, sign / std::numbers::sqrt2})) {
      return Gated{Function::gelu, 2 * gate.offset};
    }
    if (function.kind == Function::tanh && is_near(*argument, {0, root, 0, root * 0.044715})) {
      return Gated{Function::gelu_tanh, 2 * gate.offset};
    }
  }
  const std::optional<Ramp> ramp = as_ramp(function);
  if (ramp && gate.scale * ramp->low + gate.offset == 0 &&
      is_near(*argument, {(0.5 - ramp->middle) / ramp->slope, 1 / (6 * ramp->slope)})) {
    return Gated{Function::hard_swish, gate.scale * (ramp->high - ramp->low)};
  }
  return std::nullopt;
}

// A product with x and a gate of x among its factors. Where a constant factor comes later, as the
// half of GELU's may, the first match leaves a coefficient that the next one cancels.
Value recover_gated(const Site& site, Value result) {
  Product product = as_product(site, result);
  if (product.factors.size() == 1 && is_about(product.coefficient, 1)) {
    const Function::Kind kind = function_of(product.factors[0]).kind;
    const bool recovered =
        kind == Function::gelu || kind == Function::gelu_tanh || kind == Function::hard_swish;
    return recovered ? product.factors[0] : Value();
  }
  for (const Value gate : Values(product.factors)) {
    const Affine affine = as_affine(site, gate);
    for (const Value x : Values(product.factors)) {
      const std::optional<Gated> gated = x != gate ? match_gate(affine, x) : std::nullopt;
      if (!gated) continue;
      product.remove(x);
      product.remove(gate);
      product.coefficient *= gated->coefficient;
      return product.times(map(gated->kind, x));
    }
  }
  return {};
}

Value recover_hard_sigmoid(const Site& site, Value result) {
  const Affine outer = as_affine(site, result);
  const std::optional<Ramp> ramp = as_ramp(function_of(outer.x));
  if (!ramp || !site.used_once(outer.x) || outer.scale * ramp->low + outer.offset != 0 ||
      !is_about(outer.scale * ramp->high + outer.offset, 1)) {
    return {};
  }
  const Affine inner = as_affine(site, outer.x.operand(0));
  if (outer.x == result && inner.x == result.operand(0)) return {};
  return map({Function::hard_sigmoid, static_cast<float>(ramp->slope * inner.scale),
              static_cast<float>(ramp->slope * inner.offset + ramp->middle)},
             inner.x);
}

// x where it is positive, else x times a product of constants.
Value leaky(Value x, const Product& slope) {
  if (!std::all_of(slope.factors.begin(), slope.factors.end(),
                   [](Value v) { return v.is_constant(); })) {
    return {};
  }
  if (slope.factors.empty())
    return map({Function::leaky_relu, static_cast<float>(slope.coefficient)}, x);
  return map(Function::prelu, x, slope.times(x.builder().scalar(x.dtype(), 1)));
}

// How many times min(x, 0) the value is, or 0.
double negative_parts(Value value, Value x) {
  const Function function = function_of(value);
  if (function == Function{Function::clamp, -INFINITY, 0} && value.operand(0) == x) return 1;
  if (function == Function::relu() && as_cubic(value.operand(0), x) == Cubic{0, -1}) return -1;
  const bool doubles = function.kind == Function::subtract && value.operand(0) == x &&
                       is_map(value.operand(1), Function::abs) && value.operand(1).operand(0) == x;
  return doubles ? 2 : 0;
}

// relu(x) + sign * term
Value recover_leaky_sum(const Site& site, Value positive, Value term, double sign) {
  if (function_of(positive) != Function::relu()) return {};
  const Value x = positive.operand(0);
  Product slope = as_product(site, term);
  for (const Value factor : Values(slope.factors)) {
    if (const double parts = negative_parts(factor, x); parts != 0) {
      slope.remove(factor);
      slope.coefficient *= sign * parts;
      return leaky(x, slope);
    }
  }
  return {};
}

// select(0 < x, x, slope * x), or with the test the other way round.
Value recover_leaky_select(const Site& site, Value result) {
  const Value test = result.operand(0);
  if (!is_map(test, Function::less) && !is_map(test, Function::less_equal)) return {};
  for (const size_t side : {0, 1}) {
    const Value x = test.operand(side);
    if (plain_number(test.operand(1 - side), x) != 0.0 || result.operand(2 - side) != x) continue;
    Product slope = as_product(site, result.operand(1 + side));
    if (slope.remove(x)) return leaky(x, slope);
  }
  return {};
}

Value recover_leaky(const Site& site, Value result) {
  const Function::Kind kind = function_of(result).kind;
  if (kind == Function::select) return recover_leaky_select(site, result);
  if (kind == Function::subtract)
    return recover_leaky_sum(site, result.operand(0), result.operand(1), -1);
  if (kind != Function::add && kind != Function::maximum) return {};
  for (const size_t side : {0, 1}) {
    const Value x = result.operand(side);
    const Value other = result.operand(1 - side);
    if (kind == Function::add) {
      if (const Value found = recover_leaky_sum(site, x, other, 1)) return found;
    } else if (const std::optional<Affine> step = affine_step(other);
               step && step->x == x && step->offset == 0 && step->scale <= 1) {
      return leaky(x, {step->scale});
    }
  }
  return {};
}

}  // namespace

Graph recover_activations(Graph graph, Evaluator evaluator) {
  if (!contains<op::Map>(graph)) return graph;
  const auto is_elementwise = [](const Op& op) { return op.is<op::Map>(); };
  return rewrite_results(graph, evaluator, is_elementwise, [](const Site& site, Value result) {
    for (const auto recover : {recover_gated, recover_hard_sigmoid, recover_leaky}) {
      if (const Value found = recover(site, result)) return found;
    }
    return Value();
  });
}

}  // namespace forerun::passes
