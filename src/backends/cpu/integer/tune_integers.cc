#include <algorithm>

#include "backends/cpu/backend.h"
#include "backends/cpu/integer/passes.h"
#include "backends/cpu/integer/products.h"
#include "graph/arrange.h"
#include "kernels/cost.h"

namespace forerun::cpu {
namespace {

// By value, whether all that read it would take the same levels in either type.
std::vector<bool> find_free_types(const Graph& graph) {
  std::vector<bool> is_free(graph.values.size(), true);
  for (const ValueId output : graph.outputs) is_free[output] = false;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (node->op.is_one_of<IntegerProduct, IntegerPair, IntegerTable, IntegerAverage>()) continue;
    const bool passes_on = only_selects(node->op) && is_free[node->outputs[0]];
    for (size_t index = passes_on ? 1 : 0; index < node->inputs.size(); ++index) {
      if (node->inputs[index] != no_value) is_free[node->inputs[index]] = false;
    }
  }
  return is_free;
}

Value fuse_sum(const Site& site, const IntegerPair& sum, DType dtype) {
  if (sum.multiplies || sum.b.scale < 0) return {};
  // The later operand goes first, as the other is then ready when its node runs.
  const size_t later = site[0].id() > site[1].id() ? 0 : 1;
  for (const size_t side : {later, 1 - later}) {
    if (site[side].op<IntegerProduct>() == nullptr || !site.used_once(site[side])) continue;
    const Value fused =
        with_layer(site[side], dtype, site[1 - side], [&](kernels::IntegerLayer& layer) {
          return *layer.levels == (side == 0 ? sum.a : sum.b) &&
                 layer.add_residual(side == 0 ? sum.b : sum.a, sum.result, sum.in_fixed_point);
        });
    if (fused) return fused;
  }
  return {};
}

// The node with a result of another type, if its op is one of those given.
template <class T, class... Others>
Values retyped(const Site& site, DType dtype) {
  if (const T* op = site.op<T>()) {
    T changed = *op;
    changed.dtype = dtype;
    return site.builder.add(changed, site.operands);
  }
  if constexpr (sizeof...(Others) > 0) return retyped<Others...>(site, dtype);
  return {};
}

// A scale or a bias for each of few channels is repeated, since a call of the kernel for each pixel
// would take longer than the arithmetic.
Value with_longer_rows(const Site& site) {
  constexpr int64_t least_pixels = 256, longest_row = 2048;
  if (site.op<IntegerPair>() == nullptr) return {};
  const size_t small = site[0].shape().count() < site[1].shape().count() ? 0 : 1;
  const Shape &whole = site[1 - small].shape(), &part = site[small].shape();
  if (whole.rank() < 3 || part.rank() == 0 || part.rank() > whole.rank()) return {};
  const int64_t channels = whole.back(), pixels = whole.count(1, whole.rank() - 1);
  const int64_t images = part.rank() == whole.rank() ? part[0] : 1;
  if (channels < 2 || pixels < least_pixels || part.back() != channels ||
      part.count() != images * channels || (images != 1 && images != whole[0]))
    return {};
  int64_t times = std::min(longest_row / channels, pixels / 16);
  while (times > 1 && pixels % times != 0) --times;
  if (times < 4) return {};
  Values operands(2);
  operands[1 - small] = reshape(site[1 - small], Ints{whole[0], pixels / times, times, channels});
  operands[small] = broadcast(reshape(site[small], Ints{images, 1, 1, channels}),
                              site.builder.integers({images, 1, times, channels}));
  return reshape(site.copy(operands)[0], Ints(whole.begin(), whole.end()));
}

bool is_pointwise(const IntegerProduct& product, Value x) {
  const WindowGeometry window =
      product.original.as<op::Conv>()->geometry(x.shape(), product.weights);
  return window.taps() == 1 && window[1].stride == 1;
}

bool can_link(const IntegerProduct* product) {
  return product != nullptr && kernels::is_byte(product->dtype) &&
         product->original.is<op::Conv>() && product->weights.rank() == 4;
}

// Whether a tensor would crowd a core's cache, or pass from core to core. Threads repeat the rows
// around the edges of their shares, which must be tall enough for that.
bool pays_to_keep(const Shape& tensor, const Shape& result, int64_t threads) {
  constexpr int64_t shared = 16 << 10, least_rows = 3;
  const int64_t crowding = kernels::level2_block() / 2;
  return result.count() > 0 && tensor.count() >= (threads > 1 ? shared : crowding) &&
         result.count(0, 2) >= least_rows * threads;
}

// A chain is a depthwise convolution with the convolution before it, the pointwise one after it, or
// both.
Values extend_chain(const Site& site, int threads) {
  const auto* product = site.op<IntegerProduct>();
  const Value x = site[0];
  if (!can_link(product) || !site.used_once(x)) return {};
  const auto* before = x.op<IntegerProduct>();
  IntegerChain chain;
  if (const auto* begun = x.op<IntegerChain>()) chain = *begun;
  if (can_link(before)) chain = {{*before}, {x.type()}};
  if (chain.links.empty() || x.operand(IntegerProduct::residual)) return {};
  const bool follows = chain.links.back().depthwise ? product->layer && is_pointwise(*product, x)
                                                    : product->depthwise && before != nullptr;
  if (!follows) return {};
  const Value alone = site.copy()[0];
  if (alone.shape().count() == 0 ||
      (before != nullptr && !pays_to_keep(x.shape(), alone.shape(), threads)))
    return {alone};
  chain.links.push_back(*product);
  chain.results.push_back(alone.type());
  return site.builder.add(chain, {x.operand(0), site[IntegerProduct::residual]});
}

}  // namespace

std::optional<Graph> tune_integers(const Graph& graph, Workers workers) {
  // A constant pair is being evaluated, which a rewrite would start anew.
  const auto is_tunable = [&](const Node& node) {
    return node.op.is<IntegerProduct>() ||
           (node.op.is<IntegerPair>() && !graph.values[node.outputs[0]].is_constant);
  };
  if (std::ranges::none_of(graph.nodes, is_tunable)) return {};
  const std::vector<bool> is_free = find_free_types(graph);
  const Graph fused = rewrite(graph, evaluate, [&](const Site& site) -> Values {
    const ValueId result = site.node.outputs[0];
    if (!kernels::is_byte(graph.type(result).dtype)) return {};
    const DType dtype = is_free[result] ? DType::uint8 : graph.type(result).dtype;
    if (const auto* pair = site.op<IntegerPair>()) {
      if (const Value sum = fuse_sum(site, *pair, dtype)) return {sum};
    }
    return retyped<IntegerProduct, IntegerPair, IntegerTable, IntegerAverage>(site, dtype);
  });
  return rewrite(fused, evaluate, [&](const Site& site) -> Values {
    if (const Value pair = with_longer_rows(site)) return {pair};
    return extend_chain(site, workers.count());
  });
}

}  // namespace forerun::cpu
