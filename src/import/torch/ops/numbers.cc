// Python's operators on numbers, and on the lists and texts that share them.

#include <algorithm>
#include <cmath>
#include "import/torch/ops/lowering.h"

namespace forerun::import::torch {
namespace {

using F = Function;

DType number_dtype(const Item& a, const Item& b) {
  if (is_float(a.number_type()) || is_float(b.number_type())) return DType::float64;
  return a.number_type() == b.number_type() ? a.number_type() : DType::int64;
}

// The commonest cases need no kernel.
std::optional<Item> on_integers(F::Kind kind, int64_t a, int64_t b) {
  const auto wrapped = [](uint64_t bits) { return Item::of_integer(static_cast<int64_t>(bits)); };
  switch (kind) {
    case F::add: return wrapped(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
    case F::subtract: return wrapped(static_cast<uint64_t>(a) - static_cast<uint64_t>(b));
    case F::multiply: return wrapped(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
    case F::equal: return Item::of_flag(a == b);
    case F::less: return Item::of_flag(a < b);
    case F::less_equal: return Item::of_flag(a <= b);
    default: return std::nullopt;
  }
}

Item compute(Call& call, F::Kind kind, const Item& a, const Item& b) {
  if (a.is(Item::integer) && b.is(Item::integer)) {
    if (const std::optional<Item> result = on_integers(kind, a.as_integer(), b.as_integer()))
      return *result;
  }
  const DType dtype = kind == F::divide || kind == F::atan2 ? DType::float64 : number_dtype(a, b);
  call.heap().spend(16);
  return Item::of_number(map(kind, call.operand(a, dtype), call.operand(b, dtype)));
}

template <F::Kind kind, bool swaps = false>
Result on_numbers(Call& call) {
  return compute(call, kind, call.item(swaps ? 1 : 0), call.item(swaps ? 0 : 1));
}

template <F::Kind kind>
Result on_real(Call& call) {
  return Item::of_number(map(kind, call.operand(0, DType::float64)));
}

template <F::Kind kind>
Result to_whole(Call& call) {
  return Item::of_number(cast(map(kind, call.operand(0, DType::float64)), DType::int64));
}

template <F::Kind kind>
Result on_number(Call& call) {
  return Item::of_number(map(kind, call.operand(0, call.item(0).number_type())));
}

Item negated(const Item& flag) {
  return flag.is(Item::symbol) ? Item::of_number(logical_not(flag.value()))
                               : Item::of_flag(flag.as_real() == 0);
}

// "and" or "or", which one known operand may decide.
Item connect(Call& call, bool is_or, const Item& a, const Item& b) {
  if (a.is(Item::boolean)) return (a.as_integer() != 0) == is_or ? a : b;
  if (b.is(Item::boolean)) return connect(call, is_or, b, a);
  return compute(call, is_or ? F::bit_or : F::bit_and, a, b);
}

Item are_equal(Call& call, const Item& a, const Item& b, int depth) {
  check_depth(depth);
  call.heap().spend(1);
  if (a.is_number() && b.is_number()) return compute(call, F::equal, a, b);
  if (!a.is(Item::list) || !b.is(Item::list)) return Item::of_flag(a.is_same(b));
  Item all = Item::of_flag(a.items().size() == b.items().size());
  for (size_t index = 0; index < std::min(a.items().size(), b.items().size()); ++index) {
    all = connect(call, false, all, are_equal(call, a.at(index), b.at(index), depth + 1));
  }
  return all;
}

Result lower_contains(Call& call) {
  const Item whole = call.item(0), sought = call.item(1);
  if (whole.is(Item::text))
    return Item::of_flag(whole.as_text().find(sought.as_text()) != std::string::npos);
  Values causes;
  collect_unknowns(call.trace(), sought, causes);
  if (!whole.is(Item::dict) || whole.as_compound().opaque)
    collect_unknowns(call.trace(), whole, causes);
  if (!causes.empty() || whole.as_compound().is_open) return call.trace().unknown(causes);
  Item found = Item::of_flag(false);
  for (const Item& item : whole.is(Item::dict) ? whole.as_compound().keys : whole.items()) {
    found = connect(call, true, found, are_equal(call, item, sought, 0));
  }
  return found;
}

Result lower_add(Call& call) {
  const Item a = call.item(0), b = call.item(1);
  if (a.is(Item::text)) return call.heap().text(a.as_text() + b.as_text());
  if (!a.is(Item::list)) return compute(call, F::add, a, b);
  Items items = a.items();
  std::ranges::copy(b.items(), std::back_inserter(items));
  return call.heap().list(items);
}

Result multiply_or_repeat(Call& call) {
  const int side = call.item(0).is(Item::list) ? 0 : 1;
  if (!call.item(side).is(Item::list)) return on_numbers<F::multiply>(call);
  Items items;
  for (int64_t count = call.integer(1 - side); count > 0; --count) {
    call.heap().spend(1 + call.item(side).items().size());
    std::ranges::copy(call.item(side).items(), std::back_inserter(items));
  }
  return call.heap().list(items);
}

// Of two numbers, or of a list.
template <F::Kind kind>
Result fold(Call& call) {
  const Item first = call.item(0);
  const Items& items = first.is(Item::list) ? first.items() : call.arguments();
  constexpr bool is_logic = kind == F::bit_and || kind == F::bit_or;
  Item result = is_logic               ? Item::of_flag(kind == F::bit_and)
                : kind == F::add       ? Item::of_integer(0)
                : first.is(Item::list) ? first.at(0)
                                       : first;
  for (const Item& item : items) {
    result = is_logic ? connect(call, kind == F::bit_or, result, negated(negated(item)))
                      : compute(call, kind, result, item);
  }
  return result;
}

Result lower_range_length(Call& call) {
  const Item step = call.item(2), distance = compute(call, F::subtract, call.item(0), call.item(1));
  const Item steps = compute(call, F::subtract, Item::of_integer(0),
                             compute(call, F::floor_divide, distance, step));
  return compute(call, F::maximum, steps, Item::of_integer(0));
}

Result lower_sym_ite(Call& call) {
  const DType dtype = number_dtype(call.item(1), call.item(2));
  return Item::of_number(
      select(call.operand(0, DType::boolean), call.operand(1, dtype), call.operand(2, dtype)));
}

// In TorchScript the power of two integers is a float, and in a size's formula it is not.
Result lower_pow(Call& call) {
  const bool is_script = call.trace().version != INT64_MAX;
  const Item base = is_script ? Item::of_number(call.operand(0, DType::float64)) : call.item(0);
  return compute(call, F::power, base, call.item(1));
}

constexpr std::string_view two = "a b";

}  // namespace

Operators number_operators() {
  static constexpr Operator table[] = {
      {"__and__",
       [](Call& call) { return Result(connect(call, false, call.item(0), call.item(1))); }, two},
      {"__contains__", lower_contains, two, structural},
      {"__derive_index",
       [](Call& call) {
         return Result(compute(call, F::add, call.item(1),
                               compute(call, F::multiply, call.item(0), call.item(2))));
       },
       "index start step"},
      {"__lshift__", on_numbers<F::shift_left>, two},
      {"__not__", [](Call& call) { return Result(negated(call.item(0))); }},
      {"__or__", [](Call& call) { return Result(connect(call, true, call.item(0), call.item(1))); },
       two},
      {"__range_length", lower_range_length, "lo hi step"},
      {"__rshift__", on_numbers<F::shift_right>, two},
      {"__xor__", on_numbers<F::bit_xor>, two},
      {"add", lower_add, two, structural},
      {"all", fold<F::bit_and>},
      {"any", fold<F::bit_or>},
      {"atan", on_real<F::atan>},
      {"atan2", on_numbers<F::atan2>, two},
      {"ceil", to_whole<F::ceil>},
      {"cos", on_real<F::cos>},
      {"div", on_numbers<F::divide>, two},
      {"eq", [](Call& call) { return Result(are_equal(call, call.item(0), call.item(1), 0)); },
       two},
      {"exp", on_real<F::exp>},
      {"floor", to_whole<F::floor>},
      {"floordiv", on_numbers<F::floor_divide>, two},
      {"fmod", on_numbers<F::remainder>, two},
      {"ge", on_numbers<F::less_equal, true>, two},
      {"gt", on_numbers<F::less, true>, two},
      {"le", on_numbers<F::less_equal>, two},
      {"log",
       [](Call& call) {
         const Value logarithm = map(F::log, call.operand(0, DType::float64));
         return Result(Item::of_number(
             call.has(1) ? logarithm / map(F::log, call.operand(1, DType::float64)) : logarithm));
       },
       two},
      {"log10", [](Call& call) { return Result(Item::of_real(std::log10(call.number(0)))); }},
      {"lt", on_numbers<F::less>, two},
      {"mul", multiply_or_repeat, two, structural},
      {"ne",
       [](Call& call) { return Result(negated(are_equal(call, call.item(0), call.item(1), 0))); },
       two},
      {"neg", on_number<F::negate>},
      {"pow", lower_pow, two},
      {"prim::abs", on_number<F::abs>},
      {"prim::max", fold<F::maximum>, two},
      {"prim::min", fold<F::minimum>, two},
      {"remainder", on_numbers<F::modulo>, two},
      {"round", on_real<F::round>},
      {"sin", on_real<F::sin>},
      {"sqrt", on_real<F::sqrt>},
      {"sub", on_numbers<F::subtract>, two},
      {"sum", fold<F::add>},
      {"sym_ite", lower_sym_ite, "b t f"},
      {"tan", on_real<F::tan>},
      {"tanh", on_real<F::tanh>},
  };
  return table;
}

}  // namespace forerun::import::torch
