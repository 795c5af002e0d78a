#include "import/common/attributes.h"

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cmath>

#include "core/fail.h"

namespace forerun::import {
namespace {

template <class T>
std::optional<T> parse(std::string_view text) {
  T value{};
  const char *first = text.data(), *last = first + text.size();
  const auto [end, error] = std::from_chars(first, last, value);
  return error == std::errc() && end == last ? std::optional(value) : std::nullopt;
}

std::optional<double> parse_number(std::string_view text) {
  if (const std::optional<double> number = parse<double>(text)) return number;
  const std::string word = lower_case(text);
  if (word == "true" || word == "false") return word == "true" ? 1 : 0;
  return std::nullopt;
}

[[noreturn]] void mismatch(std::string_view name, const Attributes::Content& content,
                           std::string_view expected) {
  if (const auto* spelled = std::get_if<Attributes::Spelled>(&content)) {
    invalid(R"(attribute "{}" is "{}", expected {})", name, spelled->text, expected);
  }
  constexpr std::string_view kinds[] = {"a whole number", "a number",      "a text",
                                        "a number type",  "whole numbers", "numbers",
                                        "texts",          "a text",        "something else"};
  invalid(R"(attribute "{}" holds {}, expected {})", name, kinds[content.index()], expected);
}

template <class T, class Fallback>
T only(std::vector<T> values, std::string_view name, const std::optional<Fallback>& fallback) {
  if (values.empty() && fallback) return T(*fallback);
  if (values.empty()) invalid(R"(attribute "{}" is missing)", name);
  if (values.size() > 1) {
    invalid(R"(attribute "{}" has {} values, expected one)", name, values.size());
  }
  return std::move(values[0]);
}

// Formats such as JSON cannot say what an empty list is a list of.
bool is_empty_list(const Attributes::Content& content) {
  return std::visit(
      []<class T>(const T& held) {
        if constexpr (requires { held.empty(); } && !std::is_same_v<T, std::string>) {
          return held.empty();
        }
        return false;
      },
      content);
}

}  // namespace

struct Attributes::State {
  explicit State(std::vector<Entry> given) : entries(std::move(given)), read(entries.size()) {}

  std::vector<Entry> entries;
  mutable std::vector<std::atomic<bool>> read;
  mutable std::atomic<bool> postponed = false;
};

Attributes::Attributes(std::vector<Entry> entries) {
  if (!entries.empty()) state_ = std::make_shared<const State>(std::move(entries));
}

const std::vector<Attributes::Entry>& Attributes::entries() const {
  static const std::vector<Entry> none;
  return state_ ? state_->entries : none;
}

const Attributes::Content* Attributes::find(std::string_view name) const {
  const Content* found = nullptr;
  for (size_t index = entries().size(); index-- > 0;) {
    if (state_->entries[index].name != name) continue;
    state_->read[index].store(true, std::memory_order_relaxed);
    found = &state_->entries[index].content;
  }
  return found;
}

std::string_view Attributes::either(std::string_view name, std::string_view other) const {
  find(other);
  return has(name) ? name : other;
}

Ints Attributes::integers(std::string_view name) const {
  const Content* content = find(name);
  if (content == nullptr || is_empty_list(*content)) return {};
  if (const auto* one = std::get_if<int64_t>(content)) return {*one};
  if (const auto* list = std::get_if<Ints>(content)) return *list;
  const auto* spelled = std::get_if<Spelled>(content);
  if (spelled == nullptr) mismatch(name, *content, "whole numbers");
  Ints values;
  for (const std::string_view part : split_list(spelled->text)) {
    const std::optional<int64_t> value = parse_integer(part);
    if (!value) mismatch(name, *content, "whole numbers");
    values.push_back(*value);
  }
  return values;
}

std::vector<double> Attributes::numbers(std::string_view name) const {
  const Content* content = find(name);
  if (content == nullptr || is_empty_list(*content)) return {};
  if (const auto* one = std::get_if<double>(content)) return {*one};
  if (const auto* list = std::get_if<std::vector<double>>(content)) return *list;
  if (const auto* one = std::get_if<int64_t>(content)) return {static_cast<double>(*one)};
  if (const auto* list = std::get_if<Ints>(content)) return {list->begin(), list->end()};
  if (const auto* spelled = std::get_if<Spelled>(content)) {
    if (auto parsed = parse_numbers(spelled->text)) return std::move(*parsed);
  }
  mismatch(name, *content, "numbers");
}

std::vector<float> Attributes::reals(std::string_view name) const {
  const std::vector<double> values = numbers(name);
  return {values.begin(), values.end()};
}

std::vector<std::string> Attributes::texts(std::string_view name) const {
  const Content* content = find(name);
  if (content == nullptr || is_empty_list(*content)) return {};
  if (const auto* one = std::get_if<std::string>(content)) return {*one};
  if (const auto* list = std::get_if<std::vector<std::string>>(content)) return *list;
  const auto* spelled = std::get_if<Spelled>(content);
  if (spelled == nullptr) mismatch(name, *content, "text");
  const std::vector<std::string_view> parts = split_list(spelled->text);
  return {parts.begin(), parts.end()};
}

int64_t Attributes::integer(std::string_view name, std::optional<int64_t> fallback) const {
  return only(integers(name), name, fallback);
}

bool Attributes::flag(std::string_view name, bool fallback) const {
  // ONNX Runtime takes other numbers for true in some operators, and for false in others.
  const int64_t value = integer(name, fallback ? 1 : 0);
  if (value != 0 && value != 1) invalid(R"(attribute "{}" is {}, expected 0 or 1)", name, value);
  return value == 1;
}

double Attributes::number(std::string_view name, std::optional<double> fallback) const {
  return only(numbers(name), name, fallback);
}

float Attributes::real(std::string_view name, std::optional<float> fallback) const {
  return only(reals(name), name, fallback);
}

DType Attributes::dtype(std::string_view name, std::optional<DType> fallback) const {
  const Content* content = find(name);
  if (content == nullptr) return only(std::vector<DType>(), name, fallback);
  if (const auto* dtype = std::get_if<DType>(content)) return *dtype;
  // An importer gives a type that Forerun lacks as its name.
  if (const auto* lacking = std::get_if<std::string>(content)) {
    unsupported("the number type {} is not supported", *lacking);
  }
  mismatch(name, *content, "a number type");
}

std::string Attributes::text(std::string_view name,
                             std::optional<std::string_view> fallback) const {
  if (const auto* spelled = std::get_if<Spelled>(find(name))) return spelled->text;
  return only(texts(name), name, fallback);
}

int Attributes::choice(std::string_view name,
                       std::initializer_list<std::string_view> options) const {
  const std::string value = text(name, *options.begin());
  const bool any_case = std::get_if<Spelled>(find(name)) != nullptr;
  const auto* found = std::ranges::find(options, any_case ? lower_case(trimmed(value)) : value);
  if (found == options.end()) unsupported(R"({}="{}" is not supported)", name, value);
  return static_cast<int>(found - options.begin());
}

void Attributes::ignore(std::string_view names) const {
  while (state_ && !names.empty()) {
    const std::string_view word = names.substr(0, names.find(' '));
    names.remove_prefix(std::min(word.size() + 1, names.size()));
    if (!word.ends_with('*')) {
      find(word);
      continue;
    }
    for (const Entry& entry : state_->entries) {
      if (entry.name.starts_with(word.substr(0, word.size() - 1))) find(entry.name);
    }
  }
}

void Attributes::postpone_refusal() const {
  if (state_) state_->postponed = true;
}

void Attributes::refuse_unread() const {
  if (state_ && state_->postponed.exchange(false)) return;
  for (size_t index = 0; index < entries().size(); ++index) {
    if (!state_->read[index].load(std::memory_order_relaxed)) {
      unsupported("the attribute {} is not supported", state_->entries[index].name);
    }
  }
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return lower;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view spaces = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(spaces), text.size()));
  return text.substr(0, text.find_last_not_of(spaces) + 1);
}

std::vector<std::string_view> split_list(std::string_view text) {
  std::vector<std::string_view> parts;
  while (!trimmed(text).empty()) {
    const size_t comma = std::min(text.find(','), text.size());
    parts.push_back(trimmed(text.substr(0, comma)));
    text.remove_prefix(std::min(comma + 1, text.size()));
  }
  return parts;
}

std::string joined(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) text.append(&part == parts.data() ? "" : separator) += part;
  return text;
}

std::optional<int64_t> parse_integer(std::string_view text) {
  if (const std::optional<int64_t> exact = parse<int64_t>(text)) return exact;
  const std::optional<double> number = parse_number(text);
  if (!number || *number != std::floor(*number) || std::abs(*number) >= 0x1p63) return std::nullopt;
  return static_cast<int64_t>(*number);
}

std::optional<std::vector<double>> parse_numbers(std::string_view text) {
  std::vector<double> numbers;
  for (const std::string_view part : split_list(text)) {
    const std::optional<double> number = parse_number(part);
    if (!number) return std::nullopt;
    numbers.push_back(*number);
  }
  return numbers;
}

}  // namespace forerun::import
