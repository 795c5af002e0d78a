#include "passes/recover/attention_pattern.h"

#include <numeric>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/ops/products.h"
#include "passes/layout/axis_order.h"
#include "passes/match.h"

namespace forerun::passes {
namespace {

constexpr int most_score_steps = 8;
// Replacing a score with a number this low hides it, and adding one this low swallows it, so that
// the two come to the same even in a row that is all hidden.
constexpr double hiding = -1e9;
constexpr double swallowing = op::Attention::replacing;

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

std::optional<Scores> match_scores(const Site& site, Value value, int depth, bool alone = true) {
  if (depth > most_score_steps || (alone && !site.used_once(value))) return std::nullopt;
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
    scores->selects = true;
    scores->lowers = scores->lowers || filler > swallowing;
    scores->mask =
        side == 0 ? select(value.operand(0), kept, hidden) : select(value.operand(0), hidden, kept);
    return scores;
  }
  return std::nullopt;
}

// x[..., :-1]
bool drops_last_column(Value value) {
  const auto* cut = value.op<op::Slice>();
  return cut != nullptr && cut->steps == Ints{1} &&
         normalize_axis(cut->axes[0], value.rank()) == value.rank() - 1 &&
         value.operand(1).number() == 0.0 && value.operand(2).number() == -1.0;
}

// The constant [heads] that concat(scores, sinks) adds as a last column, if it does.
Value sinks_of(Value logits) {
  const auto* join = logits.op<op::Concat>();
  if (join == nullptr || logits.rank() != 4 || normalize_axis(join->axis, 4) != 3 ||
      logits.producer()->inputs.size() != 2 || logits.operand(1).extent(3) > 1) {
    return {};
  }
  Value sinks = logits.operand(1);
  while (sinks.op<op::Broadcast>() != nullptr) sinks = sinks.operand(0);
  const bool is_by_head =
      sinks.is_constant() && sinks.rank() >= 3 && sinks.extent(-3) == sinks.shape().count();
  return is_by_head ? reshape(sinks, Ints{-1}) : Value();
}

// select(x != x, 0, x)
bool clears_nans(Value value) {
  if (!is_map(value, Function::select)) return false;
  const Value test = value.operand(0);
  const Value x = value.operand(2);
  return is_map(test, Function::not_equal) && test.operand(0) == x && test.operand(1) == x &&
         plain_number(value.operand(1), x) == 0.0;
}

}  // namespace

std::optional<AttentionPattern> match_attention(const Site& site, Value result) {
  const op::MatMul* product = plain_product(result);
  if (product == nullptr || product->transpose_a || result.rank() > 4) return {};
  Value weights = result.operand(0);
  if (!site.used_once(weights)) return {};
  const bool clears = clears_nans(weights);
  if (clears) weights = weights.operand(2);
  const bool has_sinks = drops_last_column(weights);
  if (has_sinks) weights = weights.operand(0);
  const auto* softmax = weights.op<op::Softmax>();
  if (softmax == nullptr || softmax->logarithm ||
      normalize_axis(softmax->axis, weights.rank()) != weights.rank() - 1) {
    return {};
  }
  const Value logits = weights.operand(0), sinks = has_sinks ? sinks_of(logits) : Value();
  if (has_sinks && !sinks) return {};
  // Sinks are spread to the shape of the scores, which is a second use of those.
  const std::optional<Scores> scores =
      match_scores(site, sinks ? logits.operand(0) : logits, 0, !sinks);
  // An added term may be as low as the graph's own filler, and the two would no longer tie.
  if (!scores || (scores->adds && scores->lowers)) return {};
  const Value value = result.operand(1);
  return AttentionPattern{*scores, product->transpose_b ? swap_last_two(value) : value, clears,
                          sinks};
}

}  // namespace forerun::passes
