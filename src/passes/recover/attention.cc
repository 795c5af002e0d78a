#include "passes/recover/attention.h"

#include <cmath>
#include <numeric>
#include <unordered_map>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/control_flow.h"
#include "graph/ops/products.h"
#include "passes/layout/axis_order.h"
#include "passes/match.h"
#include "passes/recover/attention_pattern.h"

namespace forerun::passes {
namespace {

constexpr int longest_chain = 8;

// [batch, heads, steps, depth], from fewer axes: the first of three is the batch.
Value with_heads(Value x, int rank) {
  if (rank == 3 && x.rank() == 3) return unsqueeze(x, {1});
  Ints leading(4 - x.rank());
  std::iota(leading.begin(), leading.end(), 0);
  return unsqueeze(x, leading);
}

Value swap_heads(Value x) { return reorder(x, {0, 2, 1, 3}); }

// A matrix product broadcasts in more ways than Attention does, which only the shapes can rule out.
// The operands are Attention's, and then the mask before its broadcasts were left out.
Value attention_or_products(const Values& in, const op::Attention& attention) {
  const Shape& query = in[0].shape();
  const Shape& key = in[1].shape();
  const Shape& value = in[2].shape();
  const Shape scores{query[0], query[2], query[1], key[1]};
  const bool fits = key[0] == query[0] && (key[2] == query[2] || key[2] == 1) &&
                    key.slice(0, 3) == value.slice(0, 3) && scores.count() > 0 &&
                    (!in[4] || broadcast_shapes(scores, in[4].shape()) == scores);
  if (fits) return apply(attention, {in[0], in[1], in[2], in[3]});
  const Value product =
      apply(op::MatMul{.transpose_b = true}, {swap_heads(in[0]), swap_heads(in[1])}) *
      attention.scale;
  Value masked = in[4] ? product + in[4] : product;
  if (attention.selects)
    masked = select(less_equal(in[4], op::Attention::replacing), in[4], masked);
  return swap_heads(matmul(softmax(masked), swap_heads(in[2])));
}

class Recoverer {
 public:
  Value recover(const Site& site, Value result) {
    const std::optional<AttentionPattern> scores = match_attention(site, result);
    if (!scores || scores->sinks) return {};
    const int rank = result.rank();
    const auto by_step = [&](Value x) { return swap_heads(with_heads(x, rank)); };
    const Value mask = scores->mask ? with_heads(scores->mask, rank) : Value();
    const Value narrow = mask ? with_heads(without_broadcasts(scores->mask, 0), rank) : Value();
    const auto expand = [attention = op::Attention{static_cast<float>(scores->scale),
                                                   scores->selects}](const Values& in) {
      return Values{attention_or_products(in, attention)};
    };
    Value y =
        defer({by_step(scores->query), by_step(scores->key), by_step(scores->value), narrow, mask},
              {}, {by_step(result).type()}, expand, op::Deferred::shapes)[0];
    if (scores->clears_nans && mask) {
      y = select(swap_heads(equal(reduce(Reduction::max, narrow, {3}, true), -INFINITY)), 0, y);
    }
    return squeeze(swap_heads(y), rank == 4 ? Ints{} : rank == 3 ? Ints{1} : Ints{0, 1});
  }

 private:
  // Exporters spread a padding mask over all queries before they compute on it. This is the same
  // mask, but for the axes along which it only repeats.
  Value without_broadcasts(Value mask, int depth) {
    const Node* node = mask.producer();
    if (node == nullptr || depth > longest_chain) return mask;
    if (node->op.is<op::Broadcast>()) return without_broadcasts(mask.operand(0), depth + 1);
    if (!node->op.is_one_of<op::Map, op::Cast>()) return mask;
    if (const auto found = narrowed_.find(mask.id()); found != narrowed_.end())
      return found->second;
    Values operands;
    bool changed = false;
    for (size_t index = 0; index < node->inputs.size(); ++index) {
      operands.push_back(without_broadcasts(mask.operand(index), depth + 1));
      changed = changed || operands.back() != mask.operand(index);
    }
    return narrowed_[mask.id()] = changed ? apply(node->op, operands) : mask;
  }

  std::unordered_map<ValueId, Value> narrowed_;
};

}  // namespace

Graph recover_attention(Graph graph, Evaluator evaluator) {
  if (!contains<op::Softmax>(graph) || !contains<op::MatMul>(graph)) return graph;
  Recoverer recoverer;
  return rewrite_results(
      graph, evaluator, [](const Op& op) { return op.is<op::MatMul>(); },
      [&](const Site& site, Value result) { return recoverer.recover(site, result); });
}

}  // namespace forerun::passes
