// Ensembles of decision trees.
#include "graph/ops/trees.h"

#include "backends/cpu/lowerings.h"
#include "kernels/trees/ensemble.h"

namespace forerun::cpu {
namespace {

void lower(const op::TreeEnsemble& op, Lowering& node) {
  constexpr int64_t cost_of_step = 8, tile = kernels::tree_tile_rows;
  const int64_t rows = node.input_shape(0)[0], features = node.input_shape(0)[1];
  const auto size = static_cast<int64_t>(size_of(node.input_dtype(0)));
  int64_t steps = std::ssize(op.forest->columns);
  for (const Forest::Tree& tree : op.forest->trees) steps += tree.depth + tree.width;
  const Buffer x = node.input(0), y = node.output();
  const std::vector<Buffer> scratch =
      node.thread_scratch(kernels::tree_scratch_bytes(*op.forest, rows));
  node.emit([=, forest = op.forest](const Frame& frame) {
    frame.workers.for_ranges(divide_up(rows, tile), tile * steps * cost_of_step,
                             [&](int64_t begin, int64_t end, int part) {
                               const int64_t first = begin * tile;
                               kernels::score_rows(
                                   *forest, frame.at<std::byte>(x) + first * features * size,
                                   std::min(end * tile, rows) - first, features,
                                   frame.at<std::byte>(y) + first * forest->targets * size,
                                   frame.at(scratch[part]));
                             });
  });
}

}  // namespace

LoweringTable tree_lowerings() {
  static constexpr LoweringRow rows[] = {row<op::TreeEnsemble, lower>};
  return rows;
}

}  // namespace forerun::cpu
