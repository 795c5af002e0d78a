#include "import/torch/heap.h"

#include <algorithm>

namespace forerun::import::torch {

void Heap::spend(size_t units) {
  constexpr size_t most_units = 1 << 24;
  spent_ += units;
  if (spent_ > most_units) {
    fail(Error::Kind::limit, "reading the program takes more than {} steps", most_units);
  }
}

Item Heap::text(std::string text, Item::Kind kind) {
  spend(1 + text.size() / sizeof(Item));
  return {kind, &texts_.emplace_back(std::move(text))};
}

Item Heap::compound(Item::Kind kind, Items items, Items keys) {
  constexpr size_t most_items = 1 << 20;
  if (items.size() > most_items)
    fail(Error::Kind::limit, "a list has more than {} items", most_items);
  spend(2 + items.size() + keys.size());
  Compound& made = compounds_.emplace_back();
  made.items = std::move(items);
  made.keys = std::move(keys);
  made.born_in = era_;
  return {kind, &made};
}

Item Heap::integers(const Ints& numbers) {
  Items items;
  for (const int64_t number : numbers) items.push_back(Item::of_integer(number));
  return list(std::move(items));
}

Item Heap::tensor(Value value) {
  constexpr size_t view_units = 6;
  spend(view_units);
  View& made = views_.emplace_back();
  made.value = value;
  made.storage.items = {Item::of_value(value)};
  made.storage.born_in = era_;
  return Item(&made);
}

Compound& Heap::change(Compound& compound) {
  if (compound.is_copy) {
    unsupported("a list is changed, and the data decides which of several it is");
  }
  if (attempt_ == nullptr || compound.born_in >= attempt_->era) return compound;
  if (std::exchange(compound.saved_in, attempt_->era) == attempt_->era) return compound;
  // An attempt within this one overwrites the note.
  Changes& saved = attempt_->saved;
  spend((saved.size() + compound.items.size()) / 16);
  if (std::ranges::count(saved, &compound, &Changes::value_type::first) == 0) {
    saved.emplace_back(&compound, compound);
  }
  return compound;
}

Heap::Changes Heap::attempt(FunctionRef<void()> action) {
  Attempt current{start_era()};
  Attempt* const outer = std::exchange(attempt_, &current);
  const auto undo = [&] {
    for (auto& [compound, content] : current.saved) std::swap<Content>(*compound, content);
    attempt_ = outer;
  };
  try {
    action();
  } catch (...) {
    undo();
    throw;
  }
  undo();
  return std::move(current.saved);
}

}  // namespace forerun::import::torch
