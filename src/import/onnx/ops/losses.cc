// The losses, which language models often carry along when they are exported with labels.
#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "import/onnx/operators.h"

namespace forerun::import::onnx {
namespace {

// `scores` is [batch, classes, ...], and the operands after the first are the labels and the
// classes' weights.
Value loss_of(const Call& node, Value scores) {
  const Value given = cast(node[1], DType::int64);
  const Value is_ignored = node.has("ignore_index")
                               ? equal(given, static_cast<double>(node.integer("ignore_index")))
                               : less(given, given);
  const Value labels = select(is_ignored, 0, given);
  const Value chosen = squeeze(apply(op::GatherElements{1}, {scores, unsqueeze(labels, {1})}), {1});
  const Value weights =
      select(is_ignored, 0, node[2] ? gather(node[2], labels) : full_like(chosen, 1));
  const Value losses = select(is_ignored, 0, -chosen * weights);
  const std::string_view reduction = node.one_of("reduction", {"mean", "sum", "none"});
  if (reduction == "none") return losses;
  const Value total = reduce_all(Reduction::sum, losses);
  return reduction == "sum" ? total : total / reduce_all(Reduction::sum, weights);
}

Results lower_likelihood_loss(const Call& node) { return loss_of(node, node[0]); }

Results lower_cross_entropy_loss(const Call& node) {
  const Value scores = apply(op::Softmax{1, true}, {node[0]});
  return {loss_of(node, scores), scores};
}

}  // namespace

Operators loss_operators() {
  static constexpr Operator table[] = {
      {"NegativeLogLikelihoodLoss", lower_likelihood_loss, "", ranks},
      {"SoftmaxCrossEntropyLoss", lower_cross_entropy_loss, "", ranks},
  };
  return table;
}

}  // namespace forerun::import::onnx
