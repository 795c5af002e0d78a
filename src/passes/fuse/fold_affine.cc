#include "passes/fuse/fold_affine.h"

#include <algorithm>
#include <cmath>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/near_misses.h"
#include "passes/fuse/through_concat.h"
#include "passes/match.h"

namespace forerun::passes {
namespace {

// Weights that are stored as integers stay as they are, for the integer kernels.
bool is_quantized(Value weights) {
  for (; weights.producer() != nullptr; weights = weights.operand(0)) {
    if (weights.op<op::Dequantize>() != nullptr) return true;
  }
  return false;
}

bool is_finite(Value constant) {
  const std::vector<float> numbers = to_floats(constant.tensor());
  return std::all_of(numbers.begin(), numbers.end(), [](float x) { return std::isfinite(x); });
}

// `constant` as a vector with one element for each channel of `layer`, if that is how it
// broadcasts.
Value per_channel(Value constant, const Weighted& layer) {
  if (!constant.is_constant() || !layer.weights.has_rank() || layer.weights.rank() < 2) return {};
  const auto* product = layer.result.op<op::MatMul>();
  const int64_t channels =
      layer.weights.extent(product != nullptr && product->transpose_b ? -2 : -1);
  const int64_t count = constant.shape().count();
  if (channels == Shape::free ||
      constant.rank() > (layer.result.has_rank() ? layer.result.rank() : 1) ||
      (count != 1 && (count != channels || constant.extent(-1) != channels))) {
    return {};
  }
  if (constant.shape() == Shape{channels}) return constant;
  return broadcast(reshape(constant, Ints{-1}), constant.builder().integers({channels}));
}

// `product` `kind` `constant`, or with `swapped` the other way round.
Value fold(Function::Kind kind, Value product, Value constant, bool swapped) {
  std::optional<Weighted> layer = Weighted::of(product);
  Value vector = layer && layer->is_linear() ? per_channel(constant, *layer) : Value();
  if (!vector) return {};
  if (kind == Function::add || (kind == Function::subtract && !swapped)) {
    if (kind == Function::subtract) vector = -vector;
    layer->bias = layer->bias ? layer->bias + vector : vector;
    return layer->rebuild();
  }

  if (kind != Function::multiply && (kind != Function::divide || swapped)) return {};
  if (kind == Function::divide) vector = 1 / vector;
  const std::string_view obstacle = !layer->weights.is_constant()  ? "the weights come at run time"
                                    : is_quantized(layer->weights) ? "the weights are quantised"
                                    : !is_finite(vector)           ? "a factor is not finite"
                                                                   : "";
  if (!obstacle.empty()) {
    missed(product.builder(), "scale", "{}", obstacle);
    return {};
  }
  const auto* matrix = product.op<op::MatMul>();
  layer->weights =
      layer->weights * (matrix && matrix->transpose_b ? unsqueeze(vector, {1}) : vector);
  if (layer->bias) layer->bias = layer->bias * vector;
  return layer->rebuild();
}

// The same where `joined` is a concatenation of products.
Value fold_in_parts(const Site& site, Function::Kind kind, Value joined, Value constant,
                    bool swapped) {
  if (!constant.is_constant()) return {};
  const int64_t count = constant.shape().count();
  if (count != 1 && (constant.extent(-1) != count || joined.extent(-1) != count)) return {};
  return fold_into_parts(site, joined, [&](Value part, int64_t first) {
    return fold(kind, part,
                count == 1 ? constant : slice(constant, -1, first, first + part.extent(-1)),
                swapped);
  });
}

// Converters write a batch normalisation that stands alone as a depthwise Conv of one tap.
Value as_scaling(const Site& site) {
  const auto* conv = site.op<op::Conv>();
  if (conv == nullptr || !site[1].is_constant() || is_quantized(site[1]) || site[3] ||
      site[1].shape().count() != conv->groups || site[0].extent(-1) != conv->groups ||
      !site[0].has_rank()) {
    return {};
  }
  const auto all = [](const Ints& list, int64_t value) { return list == Ints(list.size(), value); };
  const op::Window& window = conv->window;
  if (!all(window.strides, 1) || !all(window.pads_before, 0) || !all(window.pads_after, 0))
    return {};
  Value y = site[0];
  for (const auto& [kind, constant] :
       {std::pair(Function::multiply, site[1]), std::pair(Function::add, site[2])}) {
    if (!constant) continue;
    const Value vector = reshape(constant, Ints{-1});
    const Value folded = site.used_once(y) ? fold(kind, y, vector, false) : Value();
    y = folded ? folded : map(kind, y, vector);
  }
  return map(conv->activation, y);
}

}  // namespace

Graph fold_affine(Graph graph, Evaluator evaluator) {
  if (!contains<op::Conv, op::ConvTranspose, op::MatMul>(graph)) return graph;
  return rewrite(graph, evaluator, [](const Site& site) -> Values {
    if (const Value scaled = as_scaling(site)) return {scaled};
    const auto* map = site.op<op::Map>();
    if (map == nullptr || map->function.arity() != 2) return {};
    for (const size_t side : {0, 1}) {
      if (!site.used_once(site[side])) continue;
      const Function::Kind kind = map->function.kind;
      const Value x = site[side], constant = site[1 - side];
      const Value folded = x.op<op::Concat>() != nullptr
                               ? fold_in_parts(site, kind, x, constant, side == 1)
                               : fold(kind, x, constant, side == 1);
      if (folded) return {folded};
    }
    return {};
  });
}

}  // namespace forerun::passes
