// Python's lists, dictionaries and texts, and the calls that mean nothing to inference.

#include <algorithm>
#include <compare>
#include "import/torch/control.h"
#include "import/torch/ops/lowering.h"

namespace forerun::import::torch {
namespace {

// These operators move unknown items about. Only an unknown container or key stops them.
template <Result (*lower)(Call&), int keys = 0, bool changes = false>
Result on_container(Call& call) {
  const Item whole = call.item(0), key = keys > 0 ? call.item(1) : Item();
  if (!whole.is(Item::unknown) && !key.is(Item::unknown)) return lower(call);
  const Item result = call.trace().unknown({whole.value(), key.value()}, whole.view(), true);
  if (changes && whole.is_compound())
    call.heap().change(whole.as_compound()).opaque = result.value();
  return result;
}

Compound& changed(Call& call) {
  if (!call.item(0).is(Item::list) && !call.item(0).is(Item::dict))
    call.item(0).expected("a container");
  call.item(0).items();  // This refuses a stack.
  return call.heap().change(call.item(0).as_compound());
}

// The place of a key or of an index, or the number of items.
size_t find(Call& call) {
  Compound& whole = call.item(0).as_compound();
  const Item key = call.item(1).is_number() ? call.trace().fix(call.item(1)) : call.item(1);
  if (call.item(0).is(Item::dict)) {
    call.heap().spend(whole.keys.size() / 16);
    return std::ranges::find_if(whole.keys, [&](const Item& other) { return other.is_same(key); }) -
           whole.keys.begin();
  }
  const int64_t index = key.is_given() ? key.as_integer() : -1;
  return std::min(static_cast<size_t>(index < 0 ? index + std::ssize(whole.items) : index),
                  whole.items.size());
}

size_t place_of(Call& call) {
  Compound& whole = call.item(0).as_compound();
  while (whole.is_open && find(call) == whole.items.size()) {
    if (call.item(0).is(Item::dict)) whole.keys.push_back(call.item(1));
    whole.items.push_back(call.trace().unknown({}));
  }
  const size_t place = find(call);
  if (place == whole.items.size()) invalid("{} has no item {}", call.item(0), call.item(1));
  return place;
}

Result get_item(Call& call) {
  if (const Value items = call.item(0).stack()) {
    const Value chosen = gather(items, call.operand(1, DType::int64));
    return call.item(0).as_compound().stacked == Item::symbol ? Result(Item::of_number(chosen))
                                                              : chosen;
  }
  // An index that depends on the data chooses among numbers, or among tensors of one shape.
  if (const Item index = call.item(1);
      index.is(Item::symbol) && call.trace().settle(index).is(Item::symbol)) {
    const bool holds_numbers = call.item(0).at(0).is_number();
    Values values;
    for (const Item& item : call.item(0).items())
      values.push_back(holds_numbers ? call.operand(item, item.number_type())
                                     : read(call.trace(), item));
    const Value chosen = gather(stack(values, 0), index.value());
    return holds_numbers ? Result(Item::of_number(chosen)) : chosen;
  }
  return call.item(0).at(place_of(call));
}

void put(Call& call) {
  Compound& whole = changed(call);
  if (call.item(0).is(Item::dict) && find(call) == whole.items.size()) {
    whole.keys.push_back(call.item(1).is_number() ? call.trace().fix(call.item(1)) : call.item(1));
    whole.items.emplace_back();
  }
  whole.items[place_of(call)] = call.item(2);
}

Result set_item(Call& call) {
  put(call);
  return call.item(0);
}

Result get_or_default(Call& call) {
  const size_t place = find(call);
  return place < call.item(0).items().size() ? call.item(0).at(place)
         : call.has(2)                       ? call.item(2)
                                             : Item(Item::none);
}

Result pop(Call& call) {
  if (!call.item(2).is(Item::unset) && find(call) == call.item(0).items().size())
    return call.item(2);
  const auto place = static_cast<ptrdiff_t>(place_of(call));
  Compound& whole = changed(call);
  call.heap().spend(whole.items.size() / 16);
  const Item taken = whole.items[place];
  whole.items.erase(whole.items.begin() + place);
  if (!whole.keys.empty()) whole.keys.erase(whole.keys.begin() + place);
  return taken;
}

Items& changed_list(Call& call) {
  if (!call.item(0).is(Item::list) || !call.item(0).as_compound().keys.empty())
    call.item(0).expected("a list");
  return changed(call).items;
}

Result append(Call& call) {
  if (!call.item(0).stack()) changed_list(call);
  append_item(call.trace(), call.item(0), call.item(1));
  return call.item(0);
}

Result extend(Call& call) {
  const Items more = call.item(1).items();
  call.heap().spend(more.size());
  std::ranges::copy(more, std::back_inserter(changed_list(call)));
  return call.item(0);
}

Result insert(Call& call) {
  Items& items = changed_list(call);
  call.heap().spend(items.size() / 16);
  const int64_t index = call.integer(1), count = std::ssize(items);
  items.insert(items.begin() + std::clamp<int64_t>(index < 0 ? index + count : index, 0, count),
               call.item(2));
  return Item(Item::none);
}

Result reverse_list(Call& call) {
  call.heap().spend(call.item(0).items().size() / 16);
  std::ranges::reverse(changed_list(call));
  return Item(Item::none);
}

Result sort_list(Call& call) {
  Items& items = changed_list(call);
  Values causes;
  collect_unknowns(call.trace(), call.item(0), causes);
  if (!causes.empty()) return Item::of_unknown(changed(call).opaque = causes[0]);
  for (Item& item : items) item = call.trace().fix(item);
  const auto key = [](const Item& item) { return item.as_real(); };
  std::ranges::stable_sort(
      items, [](double a, double b) { return std::strong_order(a, b) < 0; }, key);
  if (call.flag("reverse")) std::ranges::reverse(items);
  return Item(Item::none);
}

Result sorted(Call& call) {
  Call on_copy = call.with(0, call.heap().list(call.item(0).items()));
  sort_list(on_copy);
  return on_copy.item(0);
}

Result clear(Call& call) {
  static_cast<Content&>(changed(call)) = {};
  return Item(Item::none);
}

Result update(Call& call) {
  const Content more = call.item(1).as_compound();
  for (size_t index = 0; index < more.keys.size(); ++index) {
    Call entry = call.with(1, more.keys[index]).with(2, more.items[index]);
    put(entry);
  }
  return Item(Item::none);
}

Result slice_list(Call& call) {
  const Items& items = call.item(0).items();
  const int64_t step = call.integer("step", 1);
  if (step == 0) invalid("the step of a slice is 0");
  const op::Slice::Range range =
      op::Slice::resolve(std::ssize(items), call.integer("start", step > 0 ? 0 : -1),
                         call.integer("end", step > 0 ? to_end : to_front), step);
  Items taken;
  for (int64_t index = 0; index < range.count; ++index)
    taken.push_back(items[range.first + index * range.step]);
  return call.heap().list(taken);
}

Result length(Call& call) {
  const Item whole = call.item(0);
  if (whole.stack()) return Item::of_number(extent_of(whole.stack(), 0));
  return Item::of_integer(whole.is(Item::text) ? std::ssize(whole.as_text())
                                               : std::ssize(whole.items()));
}

Result copy(Call& call) {
  return call.heap().compound(call.item(0).kind(), call.item(0).items(),
                              call.item(0).as_compound().keys);
}
Result keys(Call& call) { return call.heap().list(call.item(0).as_compound().keys); }
Result values(Call& call) { return call.heap().list(call.item(0).items()); }

Result entries(Call& call) {
  const Compound& whole = call.item(0).as_compound();
  Items pairs;
  for (size_t index = 0; index < whole.keys.size(); ++index)
    pairs.push_back(call.heap().list({whole.keys[index], whole.items[index]}));
  return call.heap().list(pairs);
}

Result make_dict(Call& call) {
  if (call.item(0).is(Item::dict)) return copy(call);
  const Item dict = call.heap().compound(Item::dict);
  for (const Item& pair : call.has(0) ? call.item(0).items() : Items()) {
    Call entry = call.with(0, dict).with(1, pair.at(0)).with(2, pair.at(1));
    put(entry);
  }
  return dict;
}

Result index_of(Call& call) {
  const Items& items = call.item(0).items();
  call.heap().spend(items.size() / 16);
  const auto found =
      std::ranges::find_if(items, [&](const Item& item) { return item.is_same(call.item(1)); });
  if (found == items.end()) unsupported("{} is not seen to hold {}", call.item(0), call.item(1));
  return Item::of_integer(found - items.begin());
}

template <bool same>
Result identity(Call& call) {
  const Item a = call.item(0), b = call.item(1);
  const bool asks_for_none = a.is(Item::none) || b.is(Item::none);
  const auto is_open = [&](const Item& item) {
    return item.is(Item::unknown) && (item.may_be_none() || !asks_for_none);
  };
  if (is_open(a) || is_open(b)) return call.trace().unknown({a.value(), b.value()});
  return Item::of_flag(a.is_same(b) == same);
}

// A message shows the numbers that only a run knows as question marks.
Result format(Call& call) {
  if (call.item(0).is(Item::unknown)) return call.item(0);
  std::string text = call.item(0).as_text();
  size_t at = 0;
  for (const Item& argument : std::span(call.arguments()).subspan(1)) {
    at = text.find("{}", at);
    if (at == std::string::npos) break;
    const std::string shown = to_string(argument);
    text.replace(at, 2, shown);
    at += shown.size();
  }
  return call.heap().text(text);
}

Result never(Call& /*call*/) { return Item::of_flag(false); }

constexpr Operator structural_row(std::string_view name, Lower lower,
                                  std::string_view parameters = "...") {
  return {name, lower, parameters, structural};
}

}  // namespace

Operators container_operators() {
  static constexpr Operator table[] = {
      structural_row("Delete", on_container<pop, 1, true>),
      structural_row("__getitem__", on_container<get_item, 1>),
      structural_row("__is__", identity<true>),
      structural_row("__isnot__", identity<false>),
      structural_row("_set_item", on_container<set_item, 1, true>),
      structural_row("_unwrap_optional", self),
      structural_row("add_", on_container<extend, 1, true>),
      structural_row("append", on_container<append>),
      structural_row("clear", on_container<clear>),
      structural_row("copy", copy),
      structural_row("device", self),
      structural_row("dict", on_container<make_dict>),
      structural_row("extend", on_container<extend, 1, true>),
      structural_row("format", format),
      structural_row("get", on_container<get_or_default, 1>),
      {"index", index_of, "self el"},
      structural_row("insert", on_container<insert, 1, true>),
      structural_row("is_autocast_cpu_enabled", never),
      structural_row("is_autocast_enabled", never),
      structural_row("is_grad_enabled", never),
      structural_row("items", on_container<entries>),
      structural_row("keys", on_container<keys>),
      structural_row("len", length),
      structural_row("list", on_container<values>),
      structural_row("pop", on_container<pop, 1, true>),
      structural_row("prim::type", self),
      structural_row("prim::unchecked_unwrap_optional", self),
      structural_row("profiler::_record_function_enter", nothing_back),
      structural_row("profiler::_record_function_enter_new", nothing_back),
      structural_row("profiler::_record_function_exit", nothing_back),
      structural_row("reverse", on_container<reverse_list>),
      structural_row("set_grad_enabled", nothing_back),
      structural_row("slice", slice_list, "l start end step"),
      structural_row("sort", sort_list, "self reverse"),
      {"sorted", sorted},
      {"startswith",
       [](Call& call) {
         return Result(Item::of_flag(call.text(0, "").starts_with(call.text(1, ""))));
       },
       "self substr"},
      {"str",
       [](Call& call) {
         return Result(call.heap().text(to_string(call.trace().settle(call.item(0)))));
       }},
      structural_row("update", on_container<update, 1, true>),
      structural_row("values", on_container<values>),
      structural_row("wait", self),
      structural_row("warn", nothing_back, "message stacklevel ..."),
  };
  return table;
}

}  // namespace forerun::import::torch
