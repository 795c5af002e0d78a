#include "passes/fuse/fuse_epilogues.h"

#include "graph/near_misses.h"
#include "passes/fuse/through_concat.h"
#include "passes/match.h"

namespace forerun::passes {
namespace {

Values fuse_activation(const Function& function, const Site& site) {
  const Value joined = fold_into_parts(site, site[0], [&](Value part, int64_t /*first*/) {
    Weighted layer = *Weighted::of(part);
    layer.activation = function;
    return layer.rebuild();
  });
  if (joined) return {joined};
  std::optional<Weighted> layer = Weighted::of(site[0]);
  if (!layer) return {};
  if (layer->activation.kind != Function::identity) {
    missed(site.builder, "activation", "the layer before already ends in {}",
           layer->activation.kind);
    return {};
  }
  if (!site.used_once(site[0])) {
    missed(site.builder, "activation", "the result before {} has another reader", function.kind);
    return {};
  }
  layer->activation = function;
  return {layer->rebuild()};
}

Values fuse_residual(const Site& site) {
  if (!site[0].type().is_static() || site[0].type() != site[1].type()) return {};
  // The later operand goes first, as the other is then ready when its node runs.
  const size_t later = site[0].id() > site[1].id() ? 0 : 1;
  for (const size_t side : {later, 1 - later}) {
    std::optional<Weighted> layer = Weighted::of(site[side]);
    if (!layer || !layer->takes_residual() || !site.used_once(site[side])) continue;
    layer->residual = site[1 - side];
    return {layer->rebuild()};
  }
  if (const std::optional<Weighted> layer = Weighted::of(site[later])) {
    missed(site.builder, "residual", "the layer before {}",
           layer->takes_residual() ? "has another reader"
                                   : "has an epilogue already, or is transposed");
  }
  return {};
}

}  // namespace

Graph fuse_epilogues(Graph graph, Evaluator evaluator) {
  if (!contains<op::Map>(graph) || !contains<op::Conv, op::ConvTranspose, op::MatMul>(graph)) {
    return graph;
  }
  return rewrite(graph, evaluator, [](const Site& site) -> Values {
    const auto* map = site.op<op::Map>();
    if (map == nullptr) return {};
    if (map->function.arity() == 1) return fuse_activation(map->function, site);
    return map->function.kind == Function::add ? fuse_residual(site) : Values();
  });
}

}  // namespace forerun::passes
