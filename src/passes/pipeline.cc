#include "passes/pipeline.h"

#include "passes/fuse/fold_affine.h"
#include "passes/fuse/fold_padding.h"
#include "passes/fuse/fuse_epilogues.h"
#include "passes/fuse/fuse_map_chains.h"
#include "passes/language/recover_caches.h"
#include "passes/layout/layout.h"
#include "passes/layout/sink_reshapes.h"
#include "passes/loops/roll_cells.h"
#include "passes/loops/simplify_loops.h"
#include "passes/recover/activations.h"
#include "passes/recover/attention.h"
#include "passes/recover/indexing.h"
#include "passes/recover/norms.h"
#include "passes/recover/phase.h"
#include "passes/recover/scaled_products.h"
#include "passes/recover/softmax.h"
#include "passes/settle_shapes.h"
#include "passes/simplify.h"
#include "passes/widen_halves.h"

namespace forerun::passes {
namespace {

// A pass takes the graph, so that one with nothing to do can give it back without a copy.
using Pass = Graph (*)(Graph, Evaluator);

constexpr Pass load_passes[] = {
    widen_halves,
    simplify,
    // What exporters took apart is put together again.
    recover_activations,
    simplify_loops,
    roll_cells,
    recover_softmax,
    recover_norms,
    recover_caches,
    // Layout. Some norms have their axis last only then, and attention brings its own transposes.
    sink_transposes,
    recover_norms,
    recover_attention,
    sink_transposes,
    absorb_transposes,
    // Folding and fusion.
    sink_reshapes,
    recover_scaled_products,
    fold_padding,
    fold_affine,
    fuse_epilogues,
    recover_lookups,
    recover_block_updates,
    settle_shapes,
};

// Transposes can now pass the reshapes whose extents were free.
// A residual fuses only when its shape is known to be the result's, and chains of element-wise ops
// come after that, so as not to take it first.
constexpr Pass bound_passes[] = {
    recover_phase, sink_transposes, absorb_transposes, recover_block_updates,
    sink_reshapes, fuse_epilogues,  fuse_map_chains,
};

}  // namespace

Graph optimize(Graph graph, Evaluator evaluator) {
  for (const Pass pass : load_passes) {
    graph =
        with_bodies(std::move(graph), [&](Graph part) { return pass(std::move(part), evaluator); });
  }
  return graph;
}

Graph specialize(Graph graph, Evaluator evaluator) {
  for (const Pass pass : bound_passes) graph = pass(std::move(graph), evaluator);
  return graph;
}

Graph with_bodies(Graph graph, FunctionRef<Graph(Graph)> transform) {
  for (Node& node : graph.nodes) {
    for (std::shared_ptr<const Graph>& body : node.bodies) {
      body = std::make_shared<const Graph>(with_bodies(*body, transform));
    }
  }
  return transform(std::move(graph));
}

}  // namespace forerun::passes
