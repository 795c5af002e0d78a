#include "import/torch/control.h"

#include <algorithm>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/control_flow.h"
#include "import/torch/tensors.h"

namespace forerun::import::torch {
namespace {

// What running a branch or a loop's body has left.
struct Outcome {
  Heap::Changes changes;
  std::optional<Raised> raised;
};

Outcome try_out(Trace& trace, FunctionRef<void()> action) {
  Outcome outcome;
  ++trace.uncertainty;
  const OnExit leave([&] { --trace.uncertainty; });
  try {
    outcome.changes = trace.heap.attempt(action);
  } catch (const Raised& raised) {
    outcome.raised = raised;
  } catch (const Error& error) {
    // A survey enters branches that no run takes.
    if (!trace.is_survey || error.kind() == Error::Kind::limit) throw;
    outcome.raised = Raised(error.what());
  }
  return outcome;
}

void commit(Heap& heap, const Heap::Changes& changes) {
  for (const auto& [compound, content] : changes) {
    static_cast<Content&>(heap.change(*compound)) = content;
  }
}

// Runs `action` on the heap as `changes` leave it.
void look_at(Heap& heap, const Heap::Changes& changes, FunctionRef<void()> action) {
  heap.attempt([&] {
    commit(heap, changes);
    action();
  });
}

bool same_layout(const Content& a, const Content& b) {
  return !a.opaque && !b.opaque && a.stacked == b.stacked && a.items.size() == b.items.size() &&
         std::ranges::equal(a.keys, b.keys, &Item::is_same);
}

Value value_of(Trace& trace, const Item& item) {
  return item.is(Item::tensor) ? read(trace, item)
                               : item.as_value(trace.builder(), item.number_type());
}

// A tensor that stands for `others`, of which those from before `era` may have other readers.
Item stand_in(Trace& trace, Value value, std::initializer_list<Item> others, int64_t era) {
  const Item result = trace.heap.tensor(value);
  for (const Item& other : others) {
    View& root = root_of(other.as_view());
    result.as_view().grid = other.as_view().grid;
    if (root.storage.born_in >= era) continue;
    result.as_view().rivals.push_back(&root);
    root.rivals.push_back(&result.as_view());
  }
  return result;
}

struct Divergence {};

// Joins the outcomes of two branches. Each place in which they differ becomes a result of an If.
class Merger {
 public:
  Merger(Trace& trace, const Item& condition, int64_t era, OnDivergence policy, Outcome yes,
         Outcome no)
      : trace_(trace),
        condition_(condition),
        era_(era),
        policy_(policy),
        outcomes_{std::move(yes), std::move(no)} {
    for (const Outcome& outcome : outcomes_) {
      for (const auto& [compound, content] : outcome.changes) {
        if (std::ranges::count(merged_, compound, &Merged::first) > 0) continue;
        merged_.emplace_back(compound, &merge(seen_by(0, *compound), seen_by(1, *compound), 0));
      }
    }
  }

  // The values that one branch gives.
  Values results(int side) {
    Values values;
    look_at(trace_.heap, outcomes_[side].changes, [&] {
      for (const Choice& choice : choices_) values.push_back(value_of(trace_, choice.items[side]));
    });
    return values;
  }

  void finish(const Values& chosen) {
    for (size_t index = 0; index < chosen.size(); ++index) {
      const auto& [items, holder, place] = choices_[index];
      Item& item = holder->items[place];
      if (Translator::is_refused(chosen[index])) {
        item = Item::of_unknown(chosen[index]);
      } else if (items[0].is(Item::tensor)) {
        item = stand_in(trace_, chosen[index], {items[0], items[1]}, era_);
      } else {
        item = Item::of_value(chosen[index]);
      }
    }
    for (const auto& [compound, content] : merged_) {
      static_cast<Content&>(trace_.heap.change(*compound)) = *content;
    }
  }

 private:
  using Merged = std::pair<Compound*, const Content*>;
  struct Choice {
    std::array<Item, 2> items;
    Compound* holder;
    size_t place;
  };

  const Content& seen_by(int side, const Compound& compound) const {
    const Heap::Changes& changes = outcomes_[side].changes;
    trace_.heap.spend(changes.size() / 16);
    const auto found = std::ranges::find(changes, &compound, &Heap::Changes::value_type::first);
    return found != changes.end() ? found->second : compound;
  }

  Item unknown(const Item& a, const Item& b) {
    Values causes{condition_.value()};
    for (const Item& item : {a, b}) {
      if (item.is(Item::unknown)) causes.push_back(item.value());
    }
    return trace_.unknown(causes, a.view() != nullptr ? a.view() : b.view(),
                          a.may_be_none() || b.may_be_none());
  }

  Item diverge(const std::string& outcomes) {
    if (policy_ == OnDivergence::give_up) throw Divergence();
    const Error cause(Error::Kind::unsupported,
                      "the data decides whether a function or a step of a loop leaves " + outcomes);
    return Item::of_unknown(trace_.refusal(cause).value(), nullptr, true);
  }

  Compound& merge(const Content& a, const Content& b, int depth) {
    check_depth(depth);
    Compound& result = trace_.heap.compound(Item::list, a.items, a.keys).as_compound();
    result.stacked = a.stacked;
    if (same_layout(a, b)) {
      for (size_t place = 0; place < a.items.size(); ++place) {
        result.items[place] = merge(a.items[place], b.items[place], result, place, depth);
      }
    } else if (condition_.is(Item::unknown) || a.opaque || b.opaque) {
      result.stacked = Item::unset;
      result.opaque = trace_.unknown({condition_.value(), a.opaque, b.opaque}).value();
    } else {
      result.stacked = Item::unset;
      result.opaque =
          diverge(fmt::format("{} or {} items", a.items.size(), b.items.size())).value();
    }
    return result;
  }

  Item merge(const Item& a, const Item& b, Compound& holder, size_t place, int depth) {
    if (a.is_same(b) || b.is(Item::unset)) return a;
    if (a.is(Item::unset)) return b;
    if (a.is_compound() && a.kind() == b.kind() && a.as_compound().type == b.as_compound().type) {
      const Compound &first = a.as_compound(), &second = b.as_compound();
      Compound& both = merge(seen_by(0, first), seen_by(1, second), depth + 1);
      both.type = first.type;
      both.is_copy = !trace_.is_survey && std::min(first.born_in, second.born_in) < era_;
      return {a.kind(), &both};
    }
    if (condition_.is(Item::unknown) || a.is(Item::unknown) || b.is(Item::unknown)) {
      return unknown(a, b);
    }
    if (!is_alike(a, b)) return diverge(fmt::format("{} or {}", a, b));
    choices_.push_back({{a, b}, &holder, place});
    return {};
  }

  static bool is_alike(const Item& a, const Item& b) {
    if (a.is_number() && b.is_number()) return a.number_type() == b.number_type();
    if (!a.is(Item::tensor) || !b.is(Item::tensor)) return false;
    const View &x = a.as_view(), &y = b.as_view();
    return x.value.dtype() == y.value.dtype() && x.value.rank() == y.value.rank() &&
           !x.steps_present && !y.steps_present && !x.grid && !y.grid;
  }

  Trace& trace_;
  Item condition_;
  int64_t era_;
  OnDivergence policy_;
  std::array<Outcome, 2> outcomes_;
  std::vector<Merged> merged_;
  std::vector<Choice> choices_;
};

// Thrown to the outermost loop that a list is older than, which makes a stack of it and starts
// over.
struct Growth {
  Compound* list;
  Item::Kind kind;
  Type item_type;
};

void make_stack(Trace& trace, const Growth& growth) {
  Compound& list = trace.heap.change(*growth.list);
  Values parts;
  for (const Item& item : list.items) parts.push_back(value_of(trace, item));
  if (parts.empty() && !growth.item_type.is_static()) {
    unsupported(
        "a list grows in a loop, and the data decides its length and the shape of its items");
  }
  Shape nothing = *growth.item_type.shape;
  nothing.insert(0, 0);
  list.items = {Item::of_value(
      parts.empty() ? trace.builder().constant(Tensor(growth.item_type.dtype, nothing))
                    : stack(parts, 0))};
  list.stacked = growth.kind;
}

// Makes a While of a loop. Its variables are the places of the heap that its body is seen to
// change.
class Looper {
 public:
  Looper(Trace& trace, FunctionRef<Item()> condition, FunctionRef<void()> body)
      : trace_(trace), condition_(condition), body_(body) {}

  void run() {
    const std::shared_ptr<const Layer> layer = trace_.builder().layer();
    while (true) {
      try {
        return try_while();
      } catch (const Growth& growth) {
        if (!trace_.loop_eras.empty() && trace_.loop_eras.back() > growth.list->born_in) throw;
        trace_.builder().set_layer(layer);
        make_stack(trace_, growth);
      } catch (const MorePlaces&) {
        trace_.heap.spend(1000);
      } catch (const Opaque& opaque) {
        return forget_changes(opaque.cause);
      }
    }
  }

 private:
  struct MorePlaces {};
  struct Opaque {
    Value cause;
  };
  using Place = std::pair<Compound*, size_t>;

  static Item& at(const Place& place) { return place.first->items[place.second]; }

  // `model` is what the place held before the loop.
  void flatten(const Item& item, const Item& model, Values& values, int depth) {
    check_depth(depth);
    Values causes;
    collect_unknowns(trace_, item, causes);
    if (!causes.empty()) throw Opaque{causes[0]};
    if (item.is_number() ? model.is_number() : item.is(Item::tensor) && model.is(Item::tensor)) {
      values.push_back(value_of(trace_, item));
    } else if (item.is(Item::list) && model.is(Item::list) &&
               same_layout(item.as_compound(), model.as_compound())) {
      for (size_t index = 0; index < item.items().size(); ++index) {
        flatten(item.at(index), model.at(index), values, depth + 1);
      }
    } else if (!item.is_same(model)) {
      unsupported("a loop whose length depends on the data turns {} into {}", model, item);
    }
  }

  Item rebuild(const Item& model, const Value*& next) {
    if (model.is_number()) return Item::of_value(*next++);
    if (model.is(Item::tensor)) return stand_in(trace_, *next++, {model}, INT64_MAX);
    if (!model.is(Item::list)) return model;
    Items items;
    for (const Item& part : model.items()) items.push_back(rebuild(part, next));
    const Item result = trace_.heap.list(std::move(items));
    result.as_compound().type = model.as_compound().type;
    return result;
  }

  Values current() {
    // A loop needs one variable, and the first is for that alone.
    Values values{anchor_};
    for (size_t index = 0; index < places_.size(); ++index) {
      flatten(at(places_[index]), models_[index], values, 0);
    }
    return values;
  }

  void enter(const Values& values) {
    const Value* next = values.data() + 1;
    for (size_t index = 0; index < places_.size(); ++index) {
      trace_.heap.change(*places_[index].first);
      at(places_[index]) = rebuild(models_[index], next);
    }
  }

  void add_places(const Heap::Changes& changes) {
    const size_t known = places_.size();
    for (const auto& [compound, content] : changes) {
      if (content.opaque) throw Opaque{content.opaque};
      if (!same_layout(*compound, content)) {
        unsupported("a loop whose length depends on the data changes the length of a container");
      }
      for (size_t index = 0; index < content.items.size(); ++index) {
        const Item& before = compound->items[index];
        if (before.is(Item::unset) || before.is_same(content.items[index]) ||
            std::ranges::count(places_, Place{compound, index}) > 0) {
          continue;
        }
        places_.emplace_back(compound, index);
        models_.push_back(before);
      }
    }
    if (places_.size() > known) throw MorePlaces{};
  }

  void try_while() {
    const auto test = [&](const Values& variables) {
      Item holds;
      trace_.heap.attempt([&] {
        enter(variables);
        holds = condition_();
      });
      if (holds.is(Item::unknown)) throw Opaque{holds.value()};
      return holds.as_value(trace_.builder(), DType::boolean);
    };
    const auto step = [&](const Values& variables) {
      Values next;
      const Outcome outcome = try_out(trace_, [&] {
        enter(variables);
        body_();
        next = current();
      });
      if (outcome.raised) throw Raised{*outcome.raised};
      add_places(outcome.changes);
      return next;
    };
    trace_.loop_eras.push_back(trace_.heap.start_era());
    const OnExit leave([&] { trace_.loop_eras.pop_back(); });
    enter(while_loop(current(), test, step));
  }

  // Whatever the body changes is unknown after the loop.
  void forget_changes(Value cause) {
    for (bool is_settled = false; !is_settled;) {
      const int64_t era = trace_.heap.start_era();
      Outcome outcome = try_out(trace_, body_);
      is_settled = true;
      for (const auto& [compound, content] : outcome.changes) {
        if (compound->opaque) continue;
        is_settled = is_settled && same_layout(*compound, content);
        for (size_t index = 0; is_settled && index < content.items.size(); ++index) {
          is_settled = !loses_knowledge(compound->items[index], content.items[index], 0);
        }
      }
      Merger merger(trace_, Item::of_unknown(cause), era, OnDivergence::refuse, {},
                    std::move(outcome));
      merger.finish({});
    }
  }

  static bool loses_knowledge(const Item& before, const Item& after, int depth) {
    check_depth(depth);
    if (before.is(Item::unset) || after.is(Item::unset) || before.is_same(after)) return false;
    if (!before.is_compound() || before.kind() != after.kind()) return !before.is(Item::unknown);
    if (before.as_compound().opaque) return false;
    const auto keeps = [&](const Item& a, const Item& b) {
      return !loses_knowledge(a, b, depth + 1);
    };
    return !std::ranges::equal(before.items(), after.items(), keeps);
  }

  Trace& trace_;
  FunctionRef<Item()> condition_;
  FunctionRef<void()> body_;
  Value anchor_ = trace_.builder().scalar(DType::int64, 0);
  std::vector<Place> places_;
  Items models_;
};

}  // namespace

bool branch(Trace& trace, const Item& condition, FunctionRef<void()> if_true,
            FunctionRef<void()> if_false, OnDivergence policy) try {
  std::optional<Merger> merger;
  Outcome yes, no;
  const auto run_both = [&] {
    const int64_t era = trace.heap.start_era();
    yes = try_out(trace, if_true);
    no = try_out(trace, if_false);
    if (!yes.raised && !no.raised) merger.emplace(trace, condition, era, policy, yes, no);
    return merger ? merger->results(0) : Values();
  };
  // Which results there are is known only after both branches, so the first callback runs both.
  const Values chosen =
      condition.is(Item::unknown) ? run_both() : if_else(condition.value(), run_both, [&] {
        return merger ? merger->results(1) : Values();
      });
  if (merger) {
    merger->finish(chosen);
    return true;
  }

  if (yes.raised && no.raised) throw Raised{*yes.raised};
  commit(trace.heap, (yes.raised ? no : yes).changes);
  if (condition.is(Item::symbol)) {
    trace.require(yes.raised ? logical_not(condition.value()) : condition.value(),
                  yes.raised ? *yes.raised : *no.raised);
  }
  return true;
} catch (const Divergence&) {
  return false;
}

void append_item(Trace& trace, const Item& list, const Item& item) {
  Compound& compound = trace.heap.change(list.as_compound());
  const bool is_older = !trace.loop_eras.empty() && trace.loop_eras.back() > compound.born_in;
  Values causes;
  collect_unknowns(trace, item, causes);
  if (!list.stack() &&
      (!is_older || !causes.empty() || (!item.is_number() && !item.is(Item::tensor)))) {
    return compound.items.push_back(item);
  }
  const Value value = value_of(trace, item);
  if (!list.stack())
    throw Growth{&compound, item.is_number() ? Item::symbol : Item::tensor, value.type()};
  compound.items[0] = Item::of_value(concat({list.stack(), unsqueeze(value, {0})}, 0));
}

void loop(Trace& trace, FunctionRef<Item()> condition, FunctionRef<void()> body) {
  Looper(trace, condition, body).run();
}

}  // namespace forerun::import::torch
