#include "passes/match.h"

#include <algorithm>
#include <cmath>

#include "graph/arithmetic.h"
#include "graph/ops/movement.h"

namespace forerun::passes {
namespace {

// No formula that is looked for is deeper, and the limit keeps matching linear in the graph's size.
constexpr int deepest = 6;

void add_factors(const Site& site, Value value, int depth, Product& product) {
  if (depth == 0 || (depth < deepest && site.used_once(value) && !value.is_constant())) {
    if (const std::optional<Affine> step = affine_step(value); step && step->offset == 0) {
      product.coefficient *= step->scale;
      return add_factors(site, step->x, depth + 1, product);
    }
    if (is_map(value, Function::multiply)) {
      add_factors(site, value.operand(0), depth + 1, product);
      return add_factors(site, value.operand(1), depth + 1, product);
    }
  }
  product.factors.push_back(value);
}

std::optional<Cubic> cubic_in(Value value, Value x, int depth) {
  if (value == x) return Cubic{0, 1};
  if (depth > deepest) return std::nullopt;
  if (const std::optional<Affine> step = affine_step(value)) {
    std::optional<Cubic> inner = cubic_in(step->x, x, depth + 1);
    if (!inner) return inner;
    for (double& coefficient : *inner) coefficient *= step->scale;
    (*inner)[0] += step->offset;
    return inner;
  }
  const bool adds = is_map(value, Function::add);
  if (!adds && !is_map(value, Function::multiply)) return std::nullopt;
  const std::optional<Cubic> a = cubic_in(value.operand(0), x, depth + 1);
  const std::optional<Cubic> b = a ? cubic_in(value.operand(1), x, depth + 1) : a;
  if (!b) return b;
  Cubic result{};
  for (size_t i = 0; i < result.size(); ++i) {
    if (adds) result[i] = (*a)[i] + (*b)[i];
    for (size_t j = 0; !adds && j < result.size(); ++j) {
      const double term = (*a)[i] * (*b)[j];
      if (term != 0 && i + j >= result.size()) return std::nullopt;
      if (term != 0) result[i + j] += term;
    }
  }
  return result;
}

}  // namespace

bool contains(const Graph& graph, Function::Kind kind) {
  return std::any_of(graph.nodes.begin(), graph.nodes.end(), [&](const Node& node) {
    return node.op.is<op::Map>() && node.op.as<op::Map>()->function.kind == kind;
  });
}

bool only_reshapes(const Op& op) { return op.is_one_of<op::Reshape, op::Squeeze, op::Unsqueeze>(); }

Function function_of(Value value) {
  const auto* map = value.op<op::Map>();
  return map != nullptr ? map->function : Function{};
}

std::optional<double> plain_number(Value value, Value other) {
  if (!value.info().literal.allocated() || value.shape().count() != 1) return std::nullopt;
  const bool fits = value.rank() == 0 || (other.has_rank() && value.rank() <= other.rank());
  return fits ? value.number() : std::nullopt;
}

bool is_about(double a, double b) {
  return std::isfinite(b) && std::abs(a - b) <= 1e-5 * std::abs(b);
}

std::optional<Affine> affine_step(Value value) {
  const Function function = function_of(value);
  if (function.kind == Function::negate) return Affine{value.operand(0), -1};
  if (function.arity() != 2) return std::nullopt;
  for (const size_t side : {0, 1}) {
    const Value x = value.operand(side);
    const std::optional<double> number = plain_number(value.operand(1 - side), x);
    if (!number || !std::isfinite(*number)) continue;
    if (function.kind == Function::add) return Affine{x, 1, *number};
    if (function.kind == Function::multiply) return Affine{x, *number};
    if (function.kind == Function::subtract) {
      return side == 0 ? Affine{x, 1, -*number} : Affine{x, -1, *number};
    }
    if (function.kind == Function::divide && side == 0 && *number != 0)
      return Affine{x, 1 / *number};
  }
  return std::nullopt;
}

Affine as_affine(const Site& site, Value value) {
  Affine whole{value};
  for (int depth = 0; depth < deepest && site.used_once(whole.x); ++depth) {
    const std::optional<Affine> step = affine_step(whole.x);
    if (!step) break;
    whole = {step->x, whole.scale * step->scale, whole.offset + whole.scale * step->offset};
  }
  return whole;
}

bool Product::remove(Value factor) {
  const auto found = std::find(factors.begin(), factors.end(), factor);
  if (found == factors.end()) return false;
  factors.erase(found);
  return true;
}

Value Product::times(Value first) const {
  for (const Value factor : factors) first = first * factor;
  return is_about(coefficient, 1) ? first : first * coefficient;
}

Product as_product(const Site& site, Value value) {
  Product product;
  add_factors(site, value, 0, product);
  return product;
}

std::optional<Cubic> as_cubic(Value value, Value x) { return cubic_in(value, x, 0); }

Graph rewrite_results(const Graph& graph, Evaluator evaluator, bool (*may_match)(const Op&),
                      FunctionRef<Value(const Site&, Value)> rule) {
  return rewrite(graph, evaluator, [&](const Site& site) -> Values {
    if (!may_match(site.node.op)) return {};
    const Value result = site.copy()[0];
    const bool open = result.dtype() == DType::float32 && !result.is_constant();
    const Value better = open ? rule(site, result) : Value();
    return {better ? better : result};
  });
}

}  // namespace forerun::passes
