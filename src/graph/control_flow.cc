#include "graph/control_flow.h"

#include <algorithm>

#include "core/budget.h"

namespace forerun {
namespace {

constexpr int deepest_nesting = 32;

// Counts one level of subgraphs for as long as it lives.
class Nested {
 public:
  explicit Nested(Builder& builder) : builder_(builder) {
    if (builder.nesting >= deepest_nesting) {
      fail(Error::Kind::limit, "branches and loops are nested more than {} deep", deepest_nesting);
    }
    ++builder.nesting;
  }
  ~Nested() { --builder_.nesting; }
  Nested(const Nested&) = delete;
  Nested& operator=(const Nested&) = delete;

 private:
  Builder& builder_;
};

Values joined(Values a, const Values& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

// A body with a refused layer in it has no types to check, and refuses its whole node.
bool any_refused(const Values& values) {
  return std::any_of(values.begin(), values.end(),
                     [](Value value) { return value.op<op::Refused>() != nullptr; });
}

std::shared_ptr<const Graph> body_graph(Builder& builder, const Values& inputs,
                                        const Values& outputs) {
  return std::make_shared<const Graph>(builder.finish(inputs, outputs));
}

}  // namespace

Values if_else(Value condition, FunctionRef<Values()> if_true, FunctionRef<Values()> if_false) {
  Builder& builder = condition.builder();
  const Nested nested(builder);
  if (const std::optional<double> holds = condition.number()) {
    return *holds != 0 ? if_true() : if_false();
  }
  const ValueId mark = builder.mark();
  Values results = if_true();
  const Values others = if_false();
  if (results.size() != others.size()) {
    invalid("one branch gives {} results and the other {}", results.size(), others.size());
  }
  if (const Values all = joined(results, others); any_refused(all)) {
    return builder.add(op::Refused{results.size()}, all);
  }

  // A result that is the same in both branches needs no branch.
  op::If op;
  Values yes, no;
  for (size_t index = 0; index < results.size(); ++index) {
    if (results[index] == others[index]) continue;
    yes.push_back(results[index]);
    no.push_back(others[index]);
    op.results.push_back(Type::covering(yes.back().type(), no.back().type()));
  }
  const Values captures = builder.captures(mark, joined(yes, no));
  const Values chosen =
      builder.add(op, joined({condition}, captures),
                  {body_graph(builder, captures, yes), body_graph(builder, captures, no)});
  for (size_t index = 0, next = 0; index < results.size(); ++index) {
    if (results[index] != others[index]) results[index] = chosen[next++];
  }
  return results;
}

// The search starts from the hope that no variable changes, and gives that up for one variable
// after another. Those that are left, weights above all, enter the body as what they are outside
// it.
Values while_loop(const Values& initial, FunctionRef<Value(const Values&)> condition,
                  FunctionRef<Values(const Values&)> body) {
  if (initial.empty()) return {};
  Builder& builder = initial[0].builder();
  const Nested nested(builder);
  std::vector<std::optional<Type>> changing(initial.size());
  for (bool first = true;; first = false) {
    if (Budget* budget = builder.evaluator().budget()) budget->spend_loop_body();
    const ValueId mark = builder.mark();
    Values current = initial;
    for (size_t index = 0; index < initial.size(); ++index) {
      if (changing[index]) current[index] = builder.input(*changing[index]);
    }
    const Value go_on = condition(current);
    if (first && go_on.number() == 0.0) return initial;
    const Values next = body(current);
    if (next.size() != initial.size()) {
      invalid("a loop of {} variables has a body that gives {}", initial.size(), next.size());
    }
    if (const Values all = joined(joined(next, {go_on}), initial); any_refused(all)) {
      return builder.add(op::Refused{initial.size()}, all);
    }

    bool settled = true;
    op::While op;
    Values starts, variables, updates;
    for (size_t index = 0; index < initial.size(); ++index) {
      if (!changing[index] && next[index] == current[index]) continue;
      const Type type = Type::covering(current[index].type(), next[index].type());
      settled = settled && changing[index] == type;
      changing[index] = type;
      op.results.push_back(type);
      starts.push_back(initial[index]);
      variables.push_back(current[index]);
      updates.push_back(next[index]);
    }
    if (!settled) continue;

    const Values captures = builder.captures(mark, joined(updates, {go_on}));
    const Values inputs = joined(variables, captures);
    const Values last =
        builder.add(op, joined(starts, captures),
                    {body_graph(builder, inputs, {go_on}), body_graph(builder, inputs, updates)});
    for (size_t index = 0, taken = 0; index < initial.size(); ++index) {
      if (changing[index]) current[index] = last[taken++];
    }
    return current;
  }
}

Value check(Value x, Value holds, std::string message, Error::Kind kind) {
  return apply(op::Check{std::move(message), kind}, {x, holds});
}

Values defer(const Values& operands, const Values& parameters, const Types& results,
             op::Deferred::Expansion expand, op::Deferred::Need need) {
  const Values all = joined(operands, parameters);
  const auto present = std::find_if(all.begin(), all.end(), [](Value value) { return !!value; });
  if (present == all.end()) return expand(all);
  return present->builder().add(op::Deferred{need, operands.size(), results, std::move(expand)},
                                all);
}

Value defer(const Values& operands, const Values& parameters,
            std::function<Value(const Values&)> expand, op::Deferred::Need need) {
  const auto as_list = [expand = std::move(expand)](const Values& in) {
    return Values{expand(in)};
  };
  return defer(operands, parameters, Types{{operands.at(0).dtype()}}, as_list, need)[0];
}

}  // namespace forerun
