#include "import/torch/item.h"

#include <bit>

#include "graph/arithmetic.h"
#include "graph/arrange.h"

namespace forerun::import::torch {
namespace {

void append_text(const Item& item, std::string& text) {
  constexpr size_t longest = 400;
  if (item.is(Item::list)) {
    text += '[';
    for (const Item& part : item.as_compound().items) {
      if (text.size() > longest) break;
      if (&part != item.as_compound().items.data()) text += ", ";
      append_text(part, text);
    }
    text += ']';
    return;
  }
  switch (item.kind()) {
    case Item::unset: text += "nothing"; break;
    case Item::none: text += "None"; break;
    case Item::boolean: text += item.as_integer() != 0 ? "True" : "False"; break;
    case Item::integer: text += fmt::format("{}", item.as_integer()); break;
    case Item::real: text += fmt::format("{}", item.as_real()); break;
    case Item::text:
    case Item::name: text += item.as_text().substr(0, longest); break;
    case Item::tensor: text += "a tensor"; break;
    case Item::complex: text += "a complex tensor"; break;
    case Item::dict: text += "a dictionary"; break;
    case Item::object: text += "an object"; break;
    default: text += '?';
  }
}

}  // namespace

Item Item::of_flag(bool flag) {
  Item item(boolean);
  item.integer_ = flag ? 1 : 0;
  return item;
}

Item Item::of_integer(int64_t number) {
  Item item(integer);
  item.integer_ = number;
  return item;
}

Item Item::of_real(double number) {
  Item item(real);
  item.integer_ = std::bit_cast<int64_t>(number);
  return item;
}

Item Item::of_number(Value value) {
  const DType dtype = value.dtype();
  if (value.rank() != 0) value = reshape(value, value.builder().integers({}));
  if (!value.is_constant()) {
    const DType wide = is_float(dtype) ? DType::float64 : DType::int64;
    return of_value(dtype == DType::boolean ? value : cast(value, wide));
  }
  if (is_float(dtype)) return of_real(to_number(value.tensor()));
  const int64_t number = to_integer(value.tensor());
  return dtype == DType::boolean ? of_flag(number != 0) : of_integer(number);
}

Item Item::of_value(Value value) {
  Item item(symbol);
  item.value_ = value;
  return item;
}

Item Item::of_unknown(Value cause, View* shares, bool may_be_none) {
  Item item(unknown);
  item.value_ = cause;
  item.view_ = shares;
  item.integer_ = may_be_none ? 1 : 0;
  return item;
}

bool Item::is_same(const Item& other) const {
  return kind_ == other.kind_ && integer_ == other.integer_ && compound_ == other.compound_ &&
         view_ == other.view_ && value_ == other.value_ &&
         (text_ == other.text_ || *text_ == *other.text_);
}

void Item::expected(std::string_view what) const { invalid("expected {}, found {}", what, *this); }

int64_t Item::as_integer() const {
  if (kind_ != integer && kind_ != boolean) expected("an integer");
  return integer_;
}

double Item::as_real() const {
  if (!is_literal_number()) expected("a number");
  return kind_ == real ? std::bit_cast<double>(integer_) : static_cast<double>(integer_);
}

const std::string& Item::as_text() const {
  if (text_ == nullptr) expected("a text");
  return *text_;
}

Compound& Item::as_compound() const {
  if (compound_ == nullptr) expected("a list, a dictionary or an object");
  return *compound_;
}

View& Item::as_view() const {
  if (kind_ == complex) unsupported("complex numbers are not supported here");
  if (kind_ != tensor) expected("a tensor");
  return *view_;
}

Value Item::stack() const {
  return kind_ == list && compound_->stacked != unset ? compound_->items[0].value() : Value();
}

const Items& Item::items() const {
  if (stack()) {
    unsupported(
        "a list whose length depends on the data can only be appended to, measured, indexed, "
        "stacked and concatenated");
  }
  return as_compound().items;
}

const Item& Item::at(size_t index) const {
  if (index >= items().size()) expected(fmt::format("at least {} items", index + 1));
  return items()[index];
}

Ints Item::as_integers() const {
  Ints numbers;
  for (const Item& item : items()) numbers.push_back(item.as_integer());
  return numbers;
}

Item Item::find(std::string_view key) const {
  const Items& keys = as_compound().keys;
  for (size_t index = 0; index < keys.size(); ++index) {
    if (keys[index].is(text) && *keys[index].text_ == key) return at(index);
  }
  return {};
}

Item Item::at(std::string_view key) const {
  const Item found = find(key);
  if (found.is(unset)) invalid(R"("{}" is missing)", key);
  return found;
}

DType Item::number_type() const {
  if (!is_number()) expected("a number");
  if (kind_ == symbol) return value_.dtype();
  return kind_ == boolean ? DType::boolean : kind_ == integer ? DType::int64 : DType::float64;
}

Value Item::as_value(Builder& builder, DType dtype) const {
  if (kind_ == symbol) return cast(value_, dtype);
  if (kind_ != integer || is_float(dtype)) return builder.scalar(dtype, as_real());
  return cast(builder.constant(Tensor::of<int64_t>({}, {integer_})), dtype);
}

std::string to_string(const Item& item) {
  std::string text;
  append_text(item, text);
  return text;
}

void check_depth(int depth) {
  constexpr int deepest = 100;
  if (depth > deepest) fail(Error::Kind::limit, "values are nested more than {} deep", deepest);
}

}  // namespace forerun::import::torch
