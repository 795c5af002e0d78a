// Statements. They run from an explicit list of positions, so that a branch can take the rest of
// its function along where its two outcomes cannot be joined.
#include <algorithm>

#include "import/torch/control.h"
#include "import/torch/script/interpreter.h"

namespace forerun::import::torch {

Level::Level(int& depth) : depth_(depth) {
  constexpr int deepest = 300;
  if (depth == deepest)
    fail(Error::Kind::limit, "calls and blocks are nested more than {} deep", deepest);
  ++depth;
}

Item Interpreter::call(const Routine& routine, const std::vector<Argument>& arguments) {
  const std::vector<Declaration>& parameters = routine.parameters;
  Items variables(routine.slot_count + 1);
  for (size_t index = 0; index < arguments.size(); ++index) {
    const auto& [item, name, is_keyword] = arguments[index];
    const size_t slot =
        is_keyword ? std::ranges::find(parameters, name, &Declaration::name) - parameters.begin()
                   : index;
    if (slot >= parameters.size()) invalid("a function is given too many arguments");
    variables[slot] = item;
  }
  for (size_t slot = 0; slot < parameters.size(); ++slot) {
    if (variables[slot].is(Item::unset) && parameters[slot].fallback) {
      variables[slot] = evaluate(*parameters[slot].fallback);
    }
  }

  Compound& frame = heap_.list(std::move(variables)).as_compound();
  frames_.push_back(&frame);
  const OnExit leave([&] { frames_.pop_back(); });
  resume({{&routine.body}});
  return frame.items.back().is(Item::unset) ? Item(Item::none) : frame.items.back();
}

void Interpreter::resume(Positions positions) {
  const Level level(depth_);
  while (!positions.empty()) {
    heap_.spend(1);
    Position& position = positions.back();
    if (position.next < position.block->size()) {
      execute((*position.block)[position.next++], positions);
      continue;
    }
    Position ended = position;
    positions.pop_back();
    ++ended.step;
    if (ended.loop != nullptr) continue_loop(ended, positions);
  }
}

void Interpreter::execute(const Statement& statement, Positions& positions) {
  const Expression& target = statement.target;
  result_count_ = target.kind == Expression::list ? target.operands.size() : 1;
  switch (statement.kind) {
    case Statement::evaluate: evaluate(statement.value); return;
    case Statement::assign: return assign(target, evaluate(statement.value));
    case Statement::give: {
      const Item result = evaluate(statement.value);
      const size_t last = frames_.back()->items.size() - 1;
      forget_variables(0, last);
      variable(last) = result;
      return positions.clear();
    }
    case Statement::branch: return execute_branch(statement, positions);
    case Statement::while_loop: return continue_loop({&statement.body, 0, &statement}, positions);
    case Statement::for_loop: {
      const Item count = condition(statement.value);
      if (!count.is_literal_number()) return defer_loop(statement, count);
      return continue_loop({&statement.body, 0, &statement, 0, count.as_integer()}, positions);
    }
  }
}

void Interpreter::execute_branch(const Statement& statement, Positions& positions) {
  const Item holds = condition(statement.value);
  const auto side = [&](bool taken) {
    return Position{.block = taken ? &statement.body : &statement.otherwise, .is_branch = true};
  };
  if (holds.is_literal_number()) return positions.push_back(side(holds.as_real() != 0));

  // An earlier step of a loop may have left values in them.
  forget_variables(statement.first_slot, statement.end_slot);
  const auto both = [&](const Positions& rest, OnDivergence policy) {
    const auto take = [&](bool taken) {
      Positions all = rest;
      all.push_back(side(taken));
      resume(std::move(all));
    };
    return branch(
        trace_, holds, [&] { take(true); }, [&] { take(false); }, policy);
  };
  try {
    if (both({}, OnDivergence::give_up)) return;
  } catch (const NeedsMore&) {
    heap_.spend(1000);
  }
  if (positions[0].is_branch) throw NeedsMore();
  both(std::exchange(positions, {}), OnDivergence::refuse);
}

void Interpreter::continue_loop(Position position, Positions& positions) {
  const Statement& statement = *position.loop;
  if (statement.kind == Statement::for_loop) {
    if (position.step >= position.steps) return;
    assign(statement.target, Item::of_integer(position.step));
  } else {
    const Item holds = condition(statement.value);
    if (!holds.is_literal_number()) return defer_loop(statement, {});
    if (holds.as_real() == 0) return;
  }
  position.next = 0;
  positions.push_back(position);
}

// `count` is unset for a `while`.
void Interpreter::defer_loop(const Statement& statement, const Item& count) {
  const Item counter = heap_.list({Item::of_integer(0)});
  const auto goes_on = [&] {
    return count.is(Item::unset) ? condition(statement.value)
                                 : apply_operator("lt", {{counter.at(0)}, {count}});
  };
  forget_variables(statement.first_slot, statement.end_slot);
  loop(trace_, goes_on, [&] {
    if (!count.is(Item::unset)) {
      const Item step = counter.at(0);
      assign(statement.target, step);
      const Item next = apply_operator("add", {{step}, {Item::of_integer(1)}});
      heap_.change(counter.as_compound()).items[0] = next;
    }
    resume({{&statement.body}});
    forget_variables(statement.first_slot, statement.end_slot);
  });
}

Item Interpreter::condition(const Expression& expression) {
  const Item item = evaluate(expression);
  if (!item.is_number() && !item.is(Item::unknown)) item.expected("a number");
  return trace_.settle(item);
}

void Interpreter::assign(const Expression& target, const Item& item) {
  if (target.kind == Expression::variable) {
    variable(target.slot) = item;
  } else if (target.kind == Expression::list) {
    const size_t count = target.operands.size();
    const bool is_known = !item.is(Item::unknown) && !item.is(Item::unset);
    if (is_known && item.as_compound().is_open) {
      while (item.items().size() < count) {
        item.as_compound().items.push_back(trace_.unknown({}));
      }
    }
    if (is_known && item.items().size() != count) item.expected(fmt::format("{} items", count));
    for (size_t index = 0; index < count; ++index) {
      assign(target.operands[index], is_known ? Item(item.at(index)) : item);
    }
  } else if (const Item object = evaluate(target.operands[0]); !object.is(Item::unknown)) {
    if (!object.is(Item::object)) object.expected("an object");
    Compound& changed = heap_.change(object.as_compound());
    const Item key = heap_.text(target.text);
    const size_t index =
        std::ranges::find_if(changed.keys, [&](const Item& name) { return name.is_same(key); }) -
        changed.keys.begin();
    if (index == changed.keys.size()) {
      changed.keys.push_back(key);
      changed.items.emplace_back();
    }
    changed.items[index] = item;
  }
}

void Interpreter::forget_variables(size_t first, size_t end) {
  heap_.spend((end - first) / 16);
  for (size_t slot = first; slot < end; ++slot) variable(slot) = {};
}

Item& Interpreter::variable(size_t slot) { return heap_.change(*frames_.back()).items[slot]; }

}  // namespace forerun::import::torch
