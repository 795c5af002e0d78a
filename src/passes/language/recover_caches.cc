// All that follows the length of the past must leave each layer, or its plan would not outlast a
// token: the joining, the repeating of shared heads, and the cutting of the mask.
#include "passes/language/recover_caches.h"

#include <map>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/ops/cached_attention.h"
#include "graph/ops/control.h"
#include "graph/ops/products.h"
#include "passes/layout/axis_order.h"
#include "passes/match.h"
#include "passes/recover/attention_pattern.h"

namespace forerun::passes {
namespace {

using A = op::CachedAttention;

constexpr int longest_chain = 8;

bool has_heads(Value x) { return x.has_rank() && x.rank() == 4; }

// An input or a state, as the program that is run gets it.
struct Past {
  Value stored, beams;

  static std::optional<Past> of(Value x) {
    Past past{x};
    if (const auto* gather = x.op<op::Gather>();
        gather && gather->axis == 0 && gather->batch_axes == 0) {
      if (!x.operand(1).has_rank() || x.operand(1).rank() != 1) return {};
      past = {x.operand(0), x.operand(1)};
    }
    if (past.stored.op<op::Cast>() != nullptr && is_short_float(past.stored.operand(0).dtype())) {
      past.stored = past.stored.operand(0);
    }
    const Node* producer = past.stored.producer();
    const bool is_given =
        producer != nullptr ? producer->op.is<op::If>() : !past.stored.is_constant();
    return is_given && has_heads(past.stored) ? std::optional(past) : std::nullopt;
  }
};

// Whether x is concat(a past, new steps).
bool is_joined(Value x) {
  const auto* join = x.op<op::Concat>();
  return join != nullptr && x.dtype() == DType::float32 && has_heads(x) &&
         normalize_axis(join->axis, 4) == 2 && x.producer()->inputs.size() == 2 &&
         has_heads(x.operand(1)) && Past::of(x.operand(0));
}

// Shared heads are repeated as reshape(broadcast(x[:, :, None])). Gives x, or else what it is
// given.
Value unrepeated(Value repeated) {
  if (repeated.op<op::Reshape>() == nullptr || !has_heads(repeated)) return repeated;
  const Value spread = repeated.operand(0);
  if (spread.op<op::Broadcast>() == nullptr || !spread.has_rank() || spread.rank() != 5)
    return repeated;
  const auto* unsqueeze = spread.operand(0).op<op::Unsqueeze>();
  if (unsqueeze == nullptr || unsqueeze->axes.size() != 1 ||
      normalize_axis(unsqueeze->axes[0], 5) != 2)
    return repeated;
  const Value x = spread.operand(0).operand(0);
  const bool fits = has_heads(x) && x.extent(1) > 0 && repeated.extent(1) > 0 &&
                    repeated.extent(1) % x.extent(1) == 0 && x.extent(3) > 0 &&
                    x.extent(3) == repeated.extent(3);
  return fits ? x : repeated;
}

// Whether x is a reshape that names only extents which its operand is known to have.
bool only_checks_shape(Value x) {
  const auto* reshape = x.op<op::Reshape>();
  if (reshape == nullptr || !reshape->zero_copies || !x.operand(1).is_constant()) return false;
  const Ints target = x.operand(1).integers();
  return x.type() == x.operand(0).type() && std::ranges::count(target, -1) == 0;
}

// The extents of a cache from those of its parts, so that asking for them joins nothing.
Value shape_from_parts(Value x) {
  if (is_joined(x)) {
    const Value steps = slice(shape_from_parts(x.operand(0)), 0, 2, 3) + extent_of(x.operand(1), 2);
    const auto extent = [&](int64_t axis) {
      return x.extent(axis) != Shape::free ? x.builder().integers({x.extent(axis)})
                                           : extent_of(x.operand(1), axis);
    };
    return concat({extent(0), extent(1), steps, extent(3)}, 0);
  }
  const std::optional<Past> past = Past::of(x);
  if (!past) return shape_of(x);
  return past->beams ? concat({shape_of(past->beams), extents_of(past->stored, 1)}, 0)
                     : shape_of(past->stored);
}

class Recoverer {
 public:
  Values visit(const Site& site) {
    if (site.op<op::ShapeOf>() != nullptr) return {shape_from_parts(site[0])};
    if (site.op<A>() != nullptr && site[A::mask]) {
      Values operands = site.operands;
      operands[A::mask] = shared_mask(operands[A::mask], 0, false);
      return site.copy(operands);
    }
    if (site.op<op::MatMul>() == nullptr) return {};
    const Value result = site.copy()[0];
    const bool is_open =
        result.dtype() == DType::float32 && has_heads(result) && !result.is_constant();
    const std::optional<AttentionPattern> pattern =
        is_open ? match_attention(site, result) : std::nullopt;
    const Value attended = pattern && pattern->scale != 0 ? attend(*pattern) : Value();
    return {attended ? attended : result};
  }

  // The cache that takes the place of an output.
  Value present(Value output) const {
    Value joined = only_checks_shape(output) ? output.operand(0) : output;
    if (joined.op<op::Cast>() != nullptr) joined = joined.operand(0);
    const auto found = presents_.find(joined.id());
    return found != presents_.end() && found->second.dtype() == output.dtype() ? found->second
                                                                               : output;
  }

 private:
  Value attend(const AttentionPattern& pattern) {
    const Value keys = unrepeated(pattern.key), values = unrepeated(pattern.value);
    const auto by_step = [](Value x) { return reorder(x, {0, 2, 1, 3}); };
    if (!has_heads(pattern.query)) return {};
    Values operands(A::sinks + 1);
    std::optional<Past> past_keys = Past::of(keys), past_values = Past::of(values);
    const bool grows = is_joined(keys) && is_joined(values);
    if (presents_.contains(keys.id()) &&
        presents_.contains(values.id())) {  // Layers share a cache.
      past_keys = {presents_[keys.id()]};
      past_values = {presents_[values.id()]};
    } else if (grows) {
      past_keys = Past::of(keys.operand(0));
      past_values = Past::of(values.operand(0));
      operands[A::key] = by_step(keys.operand(1));
      operands[A::value] = by_step(values.operand(1));
    } else if (!past_keys || !past_values || presents_.empty()) {
      return {};  // An encoder's cache is a fixed one, in a decoder that has others.
    }
    if (past_keys->beams != past_values->beams ||
        past_keys->stored.dtype() != past_values->stored.dtype())
      return {};
    operands[A::query] = by_step(pattern.query);
    operands[A::past_key] = past_keys->stored;
    operands[A::past_value] = past_values->stored;
    operands[A::sinks] = pattern.sinks;
    operands[A::beams] = past_keys->beams;
    if (pattern.mask) operands[A::mask] = shared_mask(pattern.mask, 0, true);
    const A attention{.scale = static_cast<float>(pattern.scale),
                      .selects = pattern.selects,
                      .blind_gives_zero = pattern.clears_nans};
    Values results;
    try {
      results = keys.builder().add(attention, operands);
    } catch (const Error&) {
      return {};  // A product broadcasts in more ways than the op does.
    }
    if (operands[A::key]) {
      presents_[keys.id()] = results[A::present_key];
      presents_[values.id()] = results[A::present_value];
    }
    return by_step(results[A::attended]);
  }

  // Each layer cuts the mask to the length of its keys, which the op does itself, and then makes
  // the same numbers of it as the others. This is the one value for them all.
  Value shared_mask(Value mask, int depth, bool uncut) {
    const Node* node = mask.producer();
    if (node == nullptr || mask.is_constant() || depth > longest_chain) return mask;
    if (const auto* cut = mask.op<op::Slice>()) {
      const bool keeps_start = uncut && mask.has_rank() && cut->steps == Ints{1} &&
                               normalize_axis(cut->axes[0], mask.rank()) == mask.rank() - 1 &&
                               mask.operand(1).number() == 0.0 && !mask.operand(2).is_constant();
      return keeps_start ? shared_mask(mask.operand(0), depth + 1, uncut) : mask;
    }
    if (!node->op.is_one_of<op::Map, op::Cast>()) return mask;
    const Function function = function_of(mask);
    std::string key = fmt::format("{} {} {} {}", mask.dtype(), static_cast<int>(function.kind),
                                  function.alpha, function.beta);
    Values operands;
    int arrays = 0;
    for (size_t index = 0; index < node->inputs.size(); ++index) {
      const std::optional<double> number = mask.operand(index).number();
      if (!number && ++arrays > 1) return mask;
      operands.push_back(shared_mask(mask.operand(index), depth + 1, uncut));
      key += number ? fmt::format(" {} {}", operands.back().type(), *number)
                    : fmt::format(" %{}", operands.back().id());
    }
    Value& shared = masks_[key];
    if (!shared) shared = apply(node->op, operands);
    return shared;
  }

  std::map<ValueId, Value> presents_;  // By the Concat that they replace.
  std::map<std::string, Value> masks_;
};

bool may_have_caches(const Graph& graph) {
  const auto has_free_steps = [&](ValueId input) {
    const Type& type = graph.type(input);
    return is_float(type.dtype) && type.shape && type.shape->rank() == 4 &&
           type.extent(2) == Shape::free;
  };
  return contains<A>(graph) ||
         (contains<op::Softmax>(graph) && contains<op::Concat>(graph) &&
          contains<op::MatMul>(graph) && std::ranges::count_if(graph.inputs, has_free_steps) >= 2);
}

}  // namespace

Graph recover_caches(Graph graph, Evaluator evaluator) {
  if (!may_have_caches(graph)) return graph;
  Builder builder(evaluator);
  Values inputs;
  for (const ValueId input : graph.inputs) inputs.push_back(builder.input(graph.type(input)));
  Recoverer recoverer;
  Values outputs =
      inline_graph(builder, graph, inputs, [&](const Site& site) { return recoverer.visit(site); });
  for (Value& output : outputs) output = recoverer.present(output);
  return std::move(builder).finish(inputs, outputs);
}

}  // namespace forerun::passes
