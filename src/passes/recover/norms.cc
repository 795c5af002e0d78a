#include "passes/recover/norms.h"

#include <algorithm>
#include <cmath>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/near_misses.h"
#include "passes/match.h"

namespace forerun::passes {
namespace {

// The axis that a statistic is taken along: one that has only extents of 1 after it.
struct Mean {
  Value of;
  int axis;
};

std::optional<Mean> as_mean(Value value) {
  const auto* restored = value.op<op::Unsqueeze>();
  const Value reduced = restored != nullptr ? value.operand(0) : value;
  const auto* mean = reduced.op<op::Reduce>();
  if (mean == nullptr || mean->reduction != Reduction::mean || !value.has_rank()) return {};
  const Value x = reduced.operand(0);
  const unsigned axes = axis_mask(mean->axes, x.rank());
  if (value.rank() != x.rank() ||
      (restored != nullptr && axis_mask(restored->axes, x.rank()) != axes)) {
    return {};
  }
  unsigned wide = 0;
  int last = -1;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.extent(axis) == 1) continue;
    wide |= 1U << axis;
    last = axis;
  }
  return last >= 0 && (axes & wide) == 1U << last ? std::optional<Mean>({x, last}) : std::nullopt;
}

bool is_mean_of(Value value, Value x) {
  const std::optional<Mean> mean = as_mean(value);
  return mean && mean->of == x;
}

// The x of x - mean(x), and of x * x. Otherwise nothing.
Value centered_operand(Value value) {
  const bool centers =
      is_map(value, Function::subtract) && is_mean_of(value.operand(1), value.operand(0));
  return centers ? value.operand(0) : Value();
}

Value squared_operand(Value value) {
  const bool squares = is_map(value, Function::multiply) && value.operand(0) == value.operand(1);
  return squares ? value.operand(0) : Value();
}

// The v of 1 / sqrt(v), however that is written.
Value inverse_root_operand(Value value) {
  const Function::Kind kind = function_of(value).kind;
  if (kind == Function::rsqrt) return value.operand(0);
  if (kind == Function::power && plain_number(value.operand(1), value.operand(0)) == -0.5)
    return value.operand(0);
  const bool inverts = kind == Function::divide &&
                       plain_number(value.operand(0), value.operand(1)) == 1.0 &&
                       is_map(value.operand(1), Function::sqrt);
  return inverts ? value.operand(1).operand(0) : Value();
}

// What a factor 1 / sqrt(variance + epsilon) normalises.
struct Spread {
  Value x;
  int axis;
  op::LayerNorm norm;

  Value normalized() const {
    Ints unit_axes;
    for (int later = axis + 1; later < x.rank(); ++later) unit_axes.push_back(later);
    return unsqueeze(apply(norm, {squeeze(x, unit_axes)}), unit_axes);
  }
};

std::optional<Spread> as_spread(Value factor) {
  Value variance = inverse_root_operand(factor);
  op::LayerNorm norm{.epsilon = 0};
  if (const std::optional<Affine> step = affine_step(variance); step && step->scale == 1) {
    norm.epsilon = static_cast<float>(step->offset);
    variance = step->x;
  }
  // A variance of mean(x^2) - mean(x)^2 may be kept from going below 0.
  if (function_of(variance) == Function::relu()) variance = variance.operand(0);
  const bool by_moments = is_map(variance, Function::subtract);
  const std::optional<Mean> mean = as_mean(by_moments ? variance.operand(0) : variance);
  const Value base = mean ? squared_operand(mean->of) : Value();
  if (!base || (by_moments && !is_mean_of(squared_operand(variance.operand(1)), base))) return {};
  // Keras 3 takes both moments of x less its mean.
  Value centered = centered_operand(base);
  if (by_moments && !centered) centered = base;
  norm.center = static_cast<bool>(centered);
  return Spread{centered ? centered : base, mean->axis, norm};
}

// `norm` times or plus a constant vector, as one LayerNorm, if it can take that in.
Value absorb(Value norm, Function::Kind kind, Value term) {
  const auto* op = norm.op<op::LayerNorm>();
  if (op == nullptr || !term.is_constant() || !norm.has_rank() || term.rank() == 0 ||
      term.rank() > norm.rank() || term.extent(-1) != norm.extent(-1) ||
      term.shape().count() != term.extent(-1)) {
    return {};
  }
  const Value vector = reshape(term, Ints{-1});
  Value scale = norm.operand(1);
  Value bias = norm.operand(2);
  if (kind == Function::multiply) {
    scale = scale ? scale * vector : vector;
    if (bias) bias = bias * vector;
  } else {
    bias = bias ? bias + vector : vector;
  }
  return apply(*op, {norm.operand(0), scale, bias});
}

Value combine(Value norm, Function::Kind kind, Value term) {
  const Value absorbed = absorb(norm, kind, term);
  return absorbed ? absorbed : map(kind, norm, term);
}

// The normalised values times all else that is in `rest`.
Value scaled_norm(const Spread& spread, const Product& rest) {
  Value y = spread.normalized();
  for (const Value factor : rest.factors) y = combine(y, Function::multiply, factor);
  return Product{rest.coefficient}.times(y);
}

std::optional<Spread> take_spread(Product& product) {
  for (const Value factor : product.factors) {
    if (const std::optional<Spread> spread = as_spread(factor)) {
      product.remove(factor);
      return spread;
    }
  }
  return std::nullopt;
}

// (x - mean) * spread * ..., or x * spread * ...
Value recover_product(const Site& site, Value result) {
  if (is_map(result, Function::divide) && is_map(result.operand(1), Function::sqrt)) {
    result = result.operand(0) * map(Function::rsqrt, result.operand(1).operand(0));
  }
  Product product = as_product(site, result);
  const std::optional<Spread> spread = take_spread(product);
  if (!spread) return {};
  for (const Value factor : product.factors) {
    if ((spread->norm.center ? centered_operand(factor) : factor) != spread->x) continue;
    product.remove(factor);
    return scaled_norm(*spread, product);
  }
  if (product.factors.size() == 1 && !product.factors[0].is_constant()) {
    missed(site.builder, "layer norm", "the variance is not that of the values that it scales");
  }
  return {};
}

// x * gain + (bias - mean * gain), where the gain holds the spread: TensorFlow's form.
Value recover_sum(const Site& site, Value scaled, Value shift) {
  if (!is_map(scaled, Function::multiply)) return {};
  const bool subtracts = is_map(shift, Function::subtract);
  const bool has_bias = subtracts || is_map(shift, Function::add);
  for (const size_t side : {0, 1}) {
    const Value gain = scaled.operand(side);
    Product factors = as_product(site, gain);
    const std::optional<Spread> spread = take_spread(factors);
    if (!spread || !spread->norm.center || spread->x != scaled.operand(1 - side)) continue;
    for (const size_t part : {1, 0}) {
      Product moved = as_product(site, has_bias ? shift.operand(part) : shift);
      if ((subtracts && part == 0) || moved.coefficient != (subtracts ? 1 : -1) ||
          !moved.remove(gain) || moved.factors.size() != 1 ||
          !is_mean_of(moved.factors[0], spread->x)) {
        continue;
      }
      const Value y = scaled_norm(*spread, factors);
      return has_bias ? combine(y, Function::add, shift.operand(1 - part)) : y;
    }
  }
  return {};
}

Value recover_norm(const Site& site, Value result) {
  const Function::Kind kind = function_of(result).kind;
  for (const size_t side : {0, 1}) {
    if (kind != Function::add && kind != Function::multiply) break;
    const Value a = result.operand(side);
    const Value b = result.operand(1 - side);
    if (const Value absorbed = site.used_once(a) ? absorb(a, kind, b) : Value()) return absorbed;
    if (const Value found = kind == Function::add ? recover_sum(site, a, b) : Value()) return found;
  }
  return kind == Function::multiply || kind == Function::divide ? recover_product(site, result)
                                                                : Value();
}

}  // namespace

Graph recover_norms(Graph graph, Evaluator evaluator) {
  const bool has_root = contains(graph, Function::rsqrt) || contains(graph, Function::sqrt) ||
                        contains(graph, Function::power);
  if (!contains<op::LayerNorm>(graph) && !(has_root && contains<op::Reduce>(graph))) return graph;
  return rewrite_results(
      graph, evaluator, [](const Op& op) { return op.is<op::Map>(); },
      [](const Site& site, Value result) { return recover_norm(site, result); });
}

}  // namespace forerun::passes
