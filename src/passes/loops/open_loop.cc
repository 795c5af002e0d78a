#include "passes/loops/open_loop.h"

#include <algorithm>
#include <unordered_set>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/ops/control.h"
#include "passes/match.h"

namespace forerun::passes {
namespace {

// These can fail on values that a body which never runs would not have met.
bool may_fail(const Op& op) {
  return op.hosted() || op.is_one_of<op::Gather, op::GatherNd, op::GatherElements, op::ScatterNd,
                                     op::ScatterElements, op::DynamicSlice, op::Squeeze,
                                     op::Reshape, op::Deferred>();
}

}  // namespace

OpenLoop::OpenLoop(const Site& site)
    : site_(site), arguments_(site.operands), first_(site.builder.mark()) {
  for (const Type& type : site.op<op::While>()->results) {
    initial.push_back(site[variables.size()]);
    variables.push_back(site.builder.input(type));
  }
  std::copy(variables.begin(), variables.end(), arguments_.begin());
  condition_ = inline_graph(site.builder, *site.node.bodies[0], arguments_)[0];
  body_start_ = site.builder.mark();
  next = inline_graph(site.builder, *site.node.bodies[1], arguments_);
}

void OpenLoop::rewrite_body(Rule rule) {
  next = inline_graph(site_.builder, *site_.node.bodies[1], arguments_, rule);
}

bool OpenLoop::varies(Value x) {
  const auto is_varying = [&](ValueId id) { return id >= first_ && varying_[id - first_]; };
  while (first_ + std::ssize(varying_) <= x.id()) {
    const Value value(site_.builder, first_ + static_cast<ValueId>(varying_.size()));
    const Node* node = value.producer();
    varying_.push_back(!value.is_constant() &&
                       (node == nullptr || (value.id() >= body_start_ && may_fail(node->op)) ||
                        std::any_of(node->inputs.begin(), node->inputs.end(), is_varying)));
  }
  return is_varying(x.id());
}

Value OpenLoop::hoist(Value x) {
  if (varies(x)) varying_[x.id() - first_] = false;
  return x;
}

int OpenLoop::index_of(Value x) const {
  const int index = x.id() - first_;
  return index >= 0 && index < std::ssize(variables) ? index : -1;
}

bool OpenLoop::is_counter(Value x) const {
  const int index = index_of(x);
  if (index < 0 || (x.dtype() != DType::int32 && x.dtype() != DType::int64) ||
      !x.type().is_static() || initial[index].number() != 0 ||
      !is_map(next[index], Function::add)) {
    return false;
  }
  const Value a = next[index].operand(0);
  const Value b = next[index].operand(1);
  return (a == x && b.number() == 1) || (b == x && a.number() == 1);
}

Value OpenLoop::bound(Value condition, int depth) {
  constexpr int deepest = 4;
  if (is_map(condition, Function::less) && is_counter(condition.operand(0)) &&
      !varies(condition.operand(1))) {
    return maximum(reshape(cast(condition.operand(1), DType::int64), Ints{1}), 0);
  }
  if (!is_map(condition, Function::bit_and) || depth == deepest) return {};
  const Value a = bound(condition.operand(0), depth + 1);
  const Value b = bound(condition.operand(1), depth + 1);
  if (a && b) return minimum(a, b);
  return condition.operand(a ? 1 : 0).number() != 1 ? Value() : a ? a : b;
}

Values OpenLoop::close(const std::vector<bool>& wanted) {
  std::vector<size_t> kept;
  Values captures;
  Values pending{condition_};
  for (size_t index = 0; index < wanted.size(); ++index) {
    if (wanted[index]) pending.push_back(variables[index]);
  }
  for (std::unordered_set<ValueId> seen; !pending.empty();) {
    const Value x = pending.back();
    pending.pop_back();
    if (!x || x.is_constant() || !seen.insert(x.id()).second) continue;
    if (const int index = index_of(x); index >= 0) {
      kept.push_back(static_cast<size_t>(index));
      pending.push_back(next[index]);
    } else if (!varies(x)) {
      captures.push_back(x);
    } else {
      for (size_t i = 0; i < x.producer()->inputs.size(); ++i) pending.push_back(x.operand(i));
    }
  }

  op::While op;
  Values operands, inputs, updates;
  for (const size_t index : kept) {
    op.results.push_back(variables[index].type());
    operands.push_back(initial[index]);
    inputs.push_back(variables[index]);
    updates.push_back(next[index]);
  }
  operands.insert(operands.end(), captures.begin(), captures.end());
  inputs.insert(inputs.end(), captures.begin(), captures.end());
  Builder& builder = site_.builder;
  const Values last =
      builder.add(op, operands,
                  {std::make_shared<const Graph>(builder.finish(inputs, {condition_})),
                   std::make_shared<const Graph>(builder.finish(inputs, updates))});
  Values results = initial;
  for (size_t place = 0; place < kept.size(); ++place) results[kept[place]] = last[place];
  return results;
}

}  // namespace forerun::passes
