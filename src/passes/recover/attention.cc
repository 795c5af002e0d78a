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

namespace forerun::passes {
namespace {

constexpr int longest_chain = 8;
// Replacing a score with a number this low hides it, and adding one this low swallows it, so that
// the two come to the same even in a row that is all hidden.
constexpr double hiding = -1e9;
constexpr double swallowing = -1e20;

// scale * query key' + mask, with the query and the key as [..., steps, depth].
struct Scores {
  Value query;
  Value key;
  double scale = 1;
  Value mask;
  bool adds = false;    // Whether a term is added to the scores.
  bool lowers = false;  // Whether a score is replaced by a lower number than the graph's.
};

Value swap_last_two(Value x) {
  Ints order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[x.rank() - 2], order.back());
  return reorder(x, order);
}

const op::MatMul* plain_product(Value value) {
  const auto* product = value.op<op::MatMul>();
  const auto is_matrix = [](Value x) { return x.has_rank() && x.rank() >= 2; };
  const bool plain = product != nullptr && product->activation == Function{} && !value.operand(2) &&
                     !value.operand(3) && is_matrix(value.operand(0)) &&
                     is_matrix(value.operand(1));
  return plain ? product : nullptr;
}

// Moves a numeric factor of x, or of what x is a transpose of, into `scale`.
Value take_factor(const Site& site, Value x, double& scale) {
  if (!site.used_once(x)) return x;
  const auto* transpose = x.op<op::Transpose>();
  const Affine affine = as_affine(site, transpose != nullptr ? x.operand(0) : x);
  if (affine.offset != 0) return x;
  scale *= affine.scale;
  return transpose != nullptr ? reorder(affine.x, transpose->order) : affine.x;
}

std::optional<Scores> match_scores(const Site& site, Value value, int depth) {
  if (depth > longest_chain || !site.used_once(value)) return std::nullopt;
  if (const op::MatMul* product = plain_product(value)) {
    Scores scores;
    const Value a = take_factor(site, value.operand(0), scores.scale);
    const Value b = take_factor(site, value.operand(1), scores.scale);
    scores.query = product->transpose_a ? swap_last_two(a) : a;
    scores.key = product->transpose_b ? b : swap_last_two(b);
    return scores;
  }
  if (const std::optional<Affine> step = affine_step(value); step && step->offset == 0) {
    std::optional<Scores> scores = match_scores(site, step->x, depth + 1);
    if (scores) scores->scale *= step->scale;
    if (scores && scores->mask) scores->mask = scores->mask * step->scale;
    return scores;
  }
  const Function::Kind kind = function_of(value).kind;
  for (const size_t side : {0, 1}) {
    if (kind == Function::add || (kind == Function::subtract && side == 0)) {
      std::optional<Scores> scores = match_scores(site, value.operand(side), depth + 1);
      if (!scores) continue;
      const Value term = kind == Function::add ? value.operand(1 - side) : -value.operand(1);
      scores->mask = scores->mask ? scores->mask + term : term;
      scores->adds = true;
      return scores;
    }
    if (kind != Function::select) continue;
    const Value open = value.operand(1 + side);
    const double filler = plain_number(value.operand(2 - side), open).value_or(0);
    std::optional<Scores> scores =
        filler <= hiding ? match_scores(site, open, depth + 1) : std::nullopt;
    if (!scores) continue;
    const Operand kept = scores->mask ? Operand(scores->mask) : Operand(0);
    const Operand hidden = std::min(filler, swallowing);
    scores->lowers = scores->lowers || filler > swallowing;
    scores->mask =
        side == 0 ? select(value.operand(0), kept, hidden) : select(value.operand(0), hidden, kept);
    return scores;
  }
  return std::nullopt;
}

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
Value attention_or_products(const Values& in, float scale) {
  const Shape& query = in[0].shape();
  const Shape& key = in[1].shape();
  const Shape& value = in[2].shape();
  const Shape scores{query[0], query[2], query[1], key[1]};
  const bool fits = key[0] == query[0] && (key[2] == query[2] || key[2] == 1) &&
                    key.slice(0, 3) == value.slice(0, 3) && scores.count() > 0 &&
                    (!in[4] || broadcast_shapes(scores, in[4].shape()) == scores);
  if (fits) return apply(op::Attention{scale}, {in[0], in[1], in[2], in[3]});
  const Value product =
      apply(op::MatMul{.transpose_b = true}, {swap_heads(in[0]), swap_heads(in[1])}) * scale;
  return swap_heads(matmul(softmax(in[4] ? product + in[4] : product), swap_heads(in[2])));
}

class Recoverer {
 public:
  Value recover(const Site& site, Value result) {
    const op::MatMul* product = plain_product(result);
    if (product == nullptr || product->transpose_a || result.rank() > 4) return {};
    // PyTorch replaces the NaNs of a row that is all minus infinity with zeros.
    Value weights = result.operand(0);
    if (!site.used_once(weights)) return {};
    const bool clears = clears_nans(weights);
    if (clears) weights = weights.operand(2);
    const auto* softmax = weights.op<op::Softmax>();
    if (softmax == nullptr || softmax->logarithm ||
        normalize_axis(softmax->axis, weights.rank()) != weights.rank() - 1) {
      return {};
    }
    const std::optional<Scores> scores = match_scores(site, weights.operand(0), 0);
    // An added term may be as low as the graph's own filler, and the two would no longer tie.
    if (!scores || (scores->adds && scores->lowers)) return {};

    const int rank = result.rank();
    const auto by_step = [&](Value x) { return swap_heads(with_heads(x, rank)); };
    const Value value = product->transpose_b ? swap_last_two(result.operand(1)) : result.operand(1);
    const Value mask = scores->mask ? with_heads(scores->mask, rank) : Value();
    const Value narrow = mask ? with_heads(without_broadcasts(scores->mask, 0), rank) : Value();
    const auto expand = [scale = static_cast<float>(scores->scale)](const Values& in) {
      return Values{attention_or_products(in, scale)};
    };
    Value y = defer({by_step(scores->query), by_step(scores->key), by_step(value), narrow, mask},
                    {}, {by_step(result).type()}, expand, op::Deferred::shapes)[0];
    if (clears && mask) {
      y = select(swap_heads(equal(reduce(Reduction::max, narrow, {3}, true), -INFINITY)), 0, y);
    }
    return squeeze(swap_heads(y), rank == 4 ? Ints{} : rank == 3 ? Ints{1} : Ints{0, 1});
  }

 private:
  // select(x != x, 0, x)
  static bool clears_nans(Value value) {
    if (!is_map(value, Function::select)) return false;
    const Value test = value.operand(0);
    const Value x = value.operand(2);
    return is_map(test, Function::not_equal) && test.operand(0) == x && test.operand(1) == x &&
           plain_number(value.operand(1), x) == 0.0;
  }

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
