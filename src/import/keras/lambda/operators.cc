// Python's operators on numbers, lists and tensors.
#include <algorithm>
#include <cmath>

#include "import/keras/lambda/python.h"

namespace forerun::import::keras {
namespace {

// The functions of `keras.ops`, in the order of `Operator`.
constexpr std::string_view operations[] = {
    "add",           "bitwise_and", "floor_divide", "left_shift",  "matmul",    "multiply",
    "mod",           "bitwise_or",  "power",        "right_shift", "subtract",  "divide",
    "bitwise_xor",   "less",        "less_equal",   "equal",       "not_equal", "greater",
    "greater_equal", "divide",      "get_item",
};

std::string_view name_of(Operator kind) { return operations[static_cast<size_t>(kind)]; }

[[noreturn]] void refuse(Operator kind, const Config& left, const Config& right) {
  unsupported("its function applies {} to {} and {}", name_of(kind), type_of(left), type_of(right));
}

// Integers are computed as doubles too, which is exact for any that is a size or an index.
Config apply_to_numbers(Operator kind, const Config& left, const Config& right) {
  const double a = left.number(), b = right.number();
  const bool integers = !left.is(Config::real) && !right.is(Config::real);
  const auto result = [&](double number) {
    const bool is_whole = integers && std::abs(number) < 0x1p53 && number == std::floor(number);
    return is_whole ? Config(Config::whole, static_cast<int64_t>(number))
                    : Config::of_number(number);
  };
  switch (kind) {
    case Operator::add: return result(a + b);
    case Operator::subtract: return result(a - b);
    case Operator::multiply: return result(a * b);
    case Operator::divide: return Config::of_number(a / b);
    case Operator::old_divide: return result(integers ? std::floor(a / b) : a / b);
    case Operator::floor_divide: return result(std::floor(a / b));
    case Operator::modulo: return result(a - std::floor(a / b) * b);
    case Operator::power: return result(std::pow(a, b));
    case Operator::shift_left: return result(a * std::exp2(b));
    case Operator::shift_right: return result(std::floor(a / std::exp2(b)));
    case Operator::less: return Config::of_flag(a < b);
    case Operator::less_equal: return Config::of_flag(a <= b);
    case Operator::equal: return Config::of_flag(a == b);
    case Operator::not_equal: return Config::of_flag(a != b);
    case Operator::greater: return Config::of_flag(a > b);
    case Operator::greater_equal: return Config::of_flag(a >= b);
    default: refuse(kind, left, right);
  }
}

// Keras stores a NumPy array as a list, so only what reads as a shape or as tensors is joined.
bool may_be_array(const Config& list) {
  return std::ranges::any_of(list.items(),
                             [](const Config& item) { return item.is(Config::real); });
}

Config slice_list(const Config& list, const Config& range) {
  const auto size = static_cast<int64_t>(list.size());
  const int64_t step = std::clamp(range["step"].integer(1), -size - 1, size + 1);
  if (step == 0) range["step"].expected("a step");
  const auto bound = [&](const Config& given, int64_t otherwise) {
    if (!given) return otherwise;
    const int64_t place = given.integer() < 0 ? given.integer() + size : given.integer();
    return step > 0 ? std::clamp<int64_t>(place, 0, size)
                    : std::clamp<int64_t>(place, -1, size - 1);
  };
  const int64_t stop = bound(range["stop"], step > 0 ? size : -1);
  Config part(Config::list);
  for (int64_t at = bound(range["start"], step > 0 ? 0 : size - 1);
       step > 0 ? at < stop : at > stop; at += step) {
    part.items().push_back(list.item(at));
  }
  return part;
}

}  // namespace

Config Python::subscript(const Config& object, const Config& key) {
  if (object.is(Config::dict) && key.is(Config::string)) return object.at(key.text());
  if (object.is(Config::list) && key.has("start")) return slice_list(object, key);
  if (!object.is(Config::list) || !key.is(Config::whole)) refuse(Operator::subscript, object, key);
  const int64_t size = std::ssize(object.items()), index = key.integer();
  if (index < -size || index >= size) {
    invalid("its function takes item {} of a list of {}", index, size);
  }
  return object.item(index < 0 ? index + size : index);
}

Config Python::apply(Operator kind, const Config& left, const Config& right) {
  if (kind == Operator::subscript && !left.is(Config::tensor)) return subscript(left, right);
  if (left.is(Config::tensor) || right.is(Config::tensor)) {
    const auto is_whole = [&](const Config& side) {
      return side.is(Config::tensor) ? is_integer(tensor(side).value.dtype())
                                     : side.is(Config::whole);
    };
    if (kind == Operator::old_divide && is_whole(left) && is_whole(right)) {
      kind = Operator::floor_divide;
    }
    // Before TensorFlow 2 these compared the objects, and not their elements.
    if ((kind == Operator::equal || kind == Operator::not_equal) &&
        layer_.config["tensorflow_version"].integer(0) < 2) {
      refuse(kind, left, right);
    }
    return call_named(fmt::format("keras.ops.{}", name_of(kind)), {left, right},
                      Config(Config::dict));
  }
  if (is_number(left) && is_number(right)) return apply_to_numbers(kind, left, right);
  if (!left.is(Config::list) || may_be_array(left)) refuse(kind, left, right);

  Config joined(Config::list);
  if (kind == Operator::add && right.is(Config::list) && !may_be_array(right)) {
    joined = left;
    std::ranges::copy(right.items(), std::back_inserter(joined.items()));
  } else if (kind == Operator::multiply && right.is(Config::whole) && left.size() == 1) {
    while (std::ssize(joined.items()) < right.integer()) {
      copies.spend(left);
      joined.items().push_back(left.item(0));
    }
  } else {
    refuse(kind, left, right);
  }
  return joined;
}

Config Python::negate(const Config& value) {
  if (value.is(Config::tensor)) return of(-tensor(value).value);
  return apply(Operator::multiply, Config(Config::whole, -1), value);
}

Config Python::invert(const Config& value) {
  if (value.is(Config::tensor) && tensor(value).value.dtype() == DType::boolean) {
    return of(logical_not(tensor(value).value));
  }
  return apply(Operator::subtract, Config(Config::whole, -1), value);
}

bool is_number(const Config& value) {
  return value.is(Config::whole) || value.is(Config::real) || value.is(Config::boolean);
}

std::string type_of(const Config& value) {
  if (value.is(Config::list)) return "a list";
  if (value["path"].is(Config::string)) return value["path"].text();
  if (value["class_name"].is(Config::string)) return "a " + value["class_name"].text();
  return is_number(value) ? "a number" : value ? to_string(value) : "None";
}

}  // namespace forerun::import::keras
