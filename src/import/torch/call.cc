#include "import/torch/call.h"

#include <algorithm>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "import/torch/dtypes.h"

namespace forerun::import::torch {

int find_parameter(std::string_view parameters, std::string_view name) {
  for (int index = 0; !parameters.empty(); ++index) {
    const size_t end = std::min(parameters.find(' '), parameters.size());
    if (parameters.substr(0, end) == name) return index;
    parameters.remove_prefix(std::min(end + 1, parameters.size()));
  }
  return -1;
}

Call Call::with(size_t index, const Item& argument) const {
  Call other = *this;
  other.arguments_.resize(std::max(arguments_.size(), index + 1));
  other.arguments_[index] = argument;
  return other;
}

Item Call::item(Key key) const {
  const int index = key.index >= 0 ? key.index : find_parameter(parameters_, key.name);
  return index >= 0 && index < std::ssize(arguments_) ? arguments_[index] : Item();
}

Item Call::required(Key key) const {
  if (has(key)) return item(key);
  invalid("the argument {} is missing", key.index >= 0 ? std::to_string(key.index) : key.name);
}

Value Call::operator[](Key key) const {
  const Item given = item(key);
  if (!given.is_given()) return {};
  return given.is_number() ? operand(given, common_dtype({&given, 1})) : read(trace_, given);
}

Value Call::operand(const Item& item, DType dtype) const {
  if (!item.is_given()) return {};
  return item.is_number() ? item.as_value(builder(), dtype) : cast(read(trace_, item), dtype);
}

Values Call::promoted(const Items& items) const {
  const DType dtype = common_dtype(items);
  Values values;
  for (const Item& item : items) values.push_back(operand(item, dtype));
  return values;
}

Values Call::tensors(Key key) const {
  Values values;
  for (const Item& part : required(key).items()) {
    values.push_back(part.is_given() ? read(trace_, part) : Value());
  }
  return values;
}

Value Call::indices(Key key) const {
  const Value given = (*this)[key];
  return given.dtype() == DType::int32 ? given : cast(given, DType::int64);
}

int64_t Call::integer(Key key, std::optional<int64_t> fallback) const {
  return fallback && !has(key) ? *fallback : trace_.fix(required(key)).as_integer();
}

double Call::number(Key key, std::optional<double> fallback) const {
  return fallback && !has(key) ? *fallback : trace_.fix(required(key)).as_real();
}

Ints Call::integers(Key key) const {
  if (!has(key)) return {};
  if (!item(key).is(Item::list)) return {integer(key)};
  Ints numbers;
  for (const Item& part : item(key).items()) numbers.push_back(trace_.fix(part).as_integer());
  return numbers;
}

Ints Call::per_axis(Key key, int64_t count, std::optional<int64_t> fallback) const {
  Ints numbers = integers(key);
  if (numbers.empty() && fallback) numbers = {*fallback};
  if (numbers.size() == 1) numbers.resize(std::max<int64_t>(count, 1), numbers[0]);
  if (std::ssize(numbers) != count) item(key).expected(fmt::format("{} integers", count));
  for (const int64_t number : numbers) checked_add(number, 0);
  return numbers;
}

int Call::axis(Key key, std::optional<int64_t> fallback) const {
  return normalize_axis(integer(key, fallback), std::max((*this)[0].rank(), 1));
}

Value Call::sizes(const Item& item) const {
  if (!item.is_given()) item.expected("a size");
  const Items parts = item.is(Item::list) ? item.items() : Items{item};
  if (std::ranges::all_of(parts, &Item::is_literal_number)) {
    Ints numbers;
    for (const Item& part : parts) numbers.push_back(part.as_integer());
    return builder().integers(numbers);
  }
  Values values;
  for (const Item& part : parts) values.push_back(reshape(operand(part, DType::int64), Ints{1}));
  return concat(values, 0);
}

std::string_view Call::text(Key key, std::string_view fallback) const {
  return has(key) ? item(key).as_text() : fallback;
}

int Call::choice(Key key, std::initializer_list<std::string_view> options) const {
  const std::string_view given = text(key, *options.begin());
  const auto* found = std::ranges::find(options, given);
  if (found == options.end()) unsupported(R"({} "{}" is not supported)", key.name, given);
  return static_cast<int>(found - options.begin());
}

DType Call::dtype(Key key, DType fallback) const {
  return has(key) ? dtype_of_code(integer(key)) : fallback;
}

int64_t Call::fixed_extent(Value x, int64_t axis) const {
  return x.extent(axis) != Shape::free ? x.extent(axis) : trace_.fix(extent_of(x, axis))[0];
}

Value Call::fixed(Value x) const {
  return x.type().is_static() ? x : reshape(x, builder().integers(trace_.fix(shape_of(x))));
}

Result Call::view(Read read, Write write) const {
  return view_of(trace_, item(0), std::move(read), std::move(write));
}

Result Call::reshaped(Read read, View::Sharing sharing) const {
  return torch::reshaped(trace_, item(0), std::move(read), sharing);
}

}  // namespace forerun::import::torch
