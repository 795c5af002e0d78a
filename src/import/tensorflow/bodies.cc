// Takes items, variables and assertions through the bodies of branches and loops.
#include <utility>

#include "graph/arithmetic.h"
#include "graph/control_flow.h"
#include "import/tensorflow/session.h"

namespace forerun::import::tensorflow {
namespace {

// Takes items, and the variables that may change, through the body of a branch or a loop.
class Cargo {
 public:
  Cargo(Session& session, const Items& reach) : session_(session) {
    for (const Item& item : reach) {
      if (item.resource != nullptr && item.resource->state) variables_.insert(item.resource);
    }
  }

  // All items that are packed must be of the same kinds as the first.
  Values pack(const Items& items) {
    if (!pattern_) pattern_ = items;
    if (items.size() != pattern_->size()) {
      invalid("it has {} results in one place and {} in another", pattern_->size(), items.size());
    }
    Values values;
    for (size_t index = 0; index < items.size(); ++index) {
      Item& expected = (*pattern_)[index];
      const Item& item = items[index];
      const bool is_refused = Translator::is_refused(item.value);
      if (holds_tensor(expected)) {
        values.push_back(expected.imaginary || is_refused ? item.value : session_.tensor(item));
        if (expected.imaginary) values.push_back(is_refused ? item.value : item.imaginary);
      } else if (item.resource != expected.resource || item.texts != expected.texts || item.value) {
        expected = {};
      }
    }
    for (Resource* variable : variables_) values.push_back(session_.read(*variable));
    return values;
  }

  Items unpack(const Values& values) const {
    Items items = *pattern_;
    auto next = values.begin();
    for (Item& item : items) {
      if (!holds_tensor(item)) continue;
      const bool is_complex = !!item.imaginary;
      item = {*next++};
      if (is_complex) item.imaginary = *next++;
    }
    for (Resource* variable : variables_) variable->current = *next++;
    return items;
  }

 private:
  static bool holds_tensor(const Item& item) { return item.value || item.is_reference; }

  struct ByName {
    bool operator()(const Resource* a, const Resource* b) const { return a->name < b->name; }
  };

  Session& session_;
  std::set<Resource*, ByName> variables_;
  std::optional<Items> pattern_;
};

// Sets the session's assertions aside while bodies are lowered, each of which takes its own.
class InnerAssertions {
 public:
  explicit InnerAssertions(Session& session)
      : session_(session),
        outer_(std::exchange(session.assertions, {})),
        passed_(session.builder().scalar(DType::boolean, 1)) {}
  ~InnerAssertions() { session_.assertions = std::move(outer_); }
  InnerAssertions(const InnerAssertions&) = delete;
  InnerAssertions& operator=(const InnerAssertions&) = delete;

  Assertions take() { return std::exchange(session_.assertions, {}); }
  void add_outer(Assertion assertion) { outer_.push_back(std::move(assertion)); }

  // One more result of the bodies, which those with assertions put them on. Unless there are none,
  // the outer graph then needs that result, so that the bodies run.
  Value passed() const { return passed_; }
  void require(Value result) {
    if (result != passed_ && !Translator::is_refused(result)) add_outer({result});
  }

 private:
  Session& session_;
  Assertions outer_;
  Value passed_;
};

}  // namespace

Items Session::branch(Value condition, const Items& reach, FunctionRef<Items()> if_true,
                      FunctionRef<Items()> if_false) {
  if (const std::optional<double> holds = condition.number()) {
    return *holds != 0 ? if_true() : if_false();
  }
  Cargo variables(*this, reach);
  const Values before = variables.pack({});
  Cargo cargo(*this, reach);
  InnerAssertions inner(*this);
  std::vector<std::pair<int, Assertion>> guarded_assertions;
  const ValueId mark = builder().mark();
  const auto side = [&](int taken, FunctionRef<Items()> lower) {
    variables.unpack(before);
    Values results = cargo.pack(lower());
    // TensorFlow guards each assertion with a branch. Taken out of it, one on shapes costs nothing.
    Assertions own;
    for (Assertion& assertion : inner.take()) {
      if (assertion.holds.id() < mark && !Translator::is_refused(assertion.holds)) {
        guarded_assertions.push_back({taken, std::move(assertion)});
      } else {
        own.push_back(std::move(assertion));
      }
    }
    results.push_back(checked(inner.passed(), own));
    return results;
  };
  const Values results = if_else(
      condition, [&] { return side(1, if_true); }, [&] { return side(0, if_false); });
  for (auto& [taken, assertion] : guarded_assertions) {
    assertion.holds = assertion.holds | (taken == 1 ? logical_not(condition) : condition);
    inner.add_outer(std::move(assertion));
  }
  inner.require(results.back());
  return cargo.unpack(results);
}

Items Session::loop(const Items& initial, const Items& reach,
                    FunctionRef<Value(const Items&)> condition,
                    FunctionRef<Items(const Items&)> body) {
  Cargo cargo(*this, reach);
  InnerAssertions inner(*this);
  const auto with = [](Values values, Value passed) {
    values.push_back(passed);
    return values;
  };
  const auto go_on = [&](const Values& values) {
    const Items variables = cargo.unpack(values);
    const Value holds = condition(variables);
    if (with(cargo.pack(variables), values.back()) != values) {
      unsupported("its condition assigns to a variable");
    }
    return checked(holds, inner.take());
  };
  const auto step = [&](const Values& values) {
    const Values next = cargo.pack(body(cargo.unpack(values)));
    return with(next, checked(values.back(), inner.take()));
  };
  const Values last = while_loop(with(cargo.pack(initial), inner.passed()), go_on, step);
  inner.require(last.back());
  return cargo.unpack(last);
}

}  // namespace forerun::import::tensorflow
