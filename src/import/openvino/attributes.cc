#include "import/openvino/attributes.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "core/fail.h"

namespace forerun::import::openvino {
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

// Some converters write a whole number as "1.0".
std::optional<int64_t> parse_integer(std::string_view text) {
  if (const std::optional<int64_t> exact = parse<int64_t>(text)) return exact;
  const std::optional<double> number = parse_number(text);
  if (!number || *number != std::floor(*number) || std::abs(*number) >= 0x1p63) return std::nullopt;
  return static_cast<int64_t>(*number);
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view spaces = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(spaces), text.size()));
  return text.substr(0, text.find_last_not_of(spaces) + 1);
}

template <class T>
T only(const std::vector<T>& values, const char* name, std::optional<T> usual) {
  if (values.empty() && usual) return *usual;
  if (values.empty()) invalid(R"(attribute "{}" is missing)", name);
  if (values.size() > 1)
    invalid(R"(attribute "{}" has {} values, expected one)", name, values.size());
  return values[0];
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return lower;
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

std::optional<std::vector<double>> parse_numbers(std::string_view text) {
  std::vector<double> numbers;
  for (const std::string_view part : split_list(text)) {
    const std::optional<double> number = parse_number(part);
    if (!number) return std::nullopt;
    numbers.push_back(*number);
  }
  return numbers;
}

int64_t parse_extent(std::string_view text) {
  text = trimmed(text);
  if (text == "?" || text.find("..") != std::string_view::npos) return Shape::free;
  const std::optional<int64_t> extent = parse<int64_t>(text);
  if (!extent || *extent < Shape::free) invalid(R"("{}" is not an extent)", text);
  return *extent;
}

Ints Attributes::integers(const char* name) const {
  Ints values;
  for (const std::string_view part : split_list(text(name))) {
    const std::optional<int64_t> value = parse_integer(part);
    if (!value) invalid(R"(attribute "{}" is "{}", expected whole numbers)", name, text(name));
    values.push_back(*value);
  }
  return values;
}

std::vector<float> Attributes::reals(const char* name) const {
  const std::optional<std::vector<double>> numbers = parse_numbers(text(name));
  if (!numbers) invalid(R"(attribute "{}" is "{}", expected numbers)", name, text(name));
  return {numbers->begin(), numbers->end()};
}

int64_t Attributes::integer(const char* name, std::optional<int64_t> usual) const {
  return only(integers(name), name, usual);
}

float Attributes::real(const char* name, std::optional<float> usual) const {
  return only(reals(name), name, usual);
}

bool Attributes::flag(const char* name, bool usual) const {
  return integer(name, usual ? 1 : 0) != 0;
}

int Attributes::choice(const char* name, std::initializer_list<std::string_view> options) const {
  if (!has(name)) return 0;
  const auto* found = std::find(options.begin(), options.end(), lower_case(trimmed(text(name))));
  if (found == options.end()) unsupported(R"({}="{}" is not supported)", name, text(name));
  return static_cast<int>(found - options.begin());
}

}  // namespace forerun::import::openvino
