#include "cli/inputs/numerals.h"

#include <strings.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "cli/inputs/text.h"

namespace forerun::cli {
namespace {

size_t leading_digits(std::string_view text) {
  return std::min(text.find_first_not_of("0123456789"), text.size());
}

// The size of the mark at the start of `text` if three digits follow it, or else 0.
size_t group_mark(std::string_view text, char decimal) {
  for (const std::string_view mark :
       {decimal == '.' ? "," : ".", " ", "'", "\u00a0", "\u202f", "\u2019"}) {
    if (text.starts_with(mark) && leading_digits(text.substr(mark.size())) == 3) return mark.size();
  }
  return 0;
}

// The cell as C writes numbers. What is no number stays none.
std::string plain(std::string_view cell, char decimal) {
  cell = trimmed(cell);
  std::string text;
  for (const std::string_view sign : {"+", "-", "\u2212"}) {
    if (!cell.starts_with(sign)) continue;
    cell.remove_prefix(sign.size());
    if (sign != "+") text = "-";
    break;
  }
  if (cell.starts_with('-')) return "";
  size_t digits = leading_digits(cell);
  const bool may_be_grouped = digits >= 1 && digits <= 3 && cell[0] != '0';
  for (size_t mark = 0; may_be_grouped && (mark = group_mark(cell.substr(digits), decimal)) > 0;) {
    text += cell.substr(0, digits);
    cell.remove_prefix(digits + mark);
    digits = 3;
  }
  if (decimal == ',' && cell.find('.') != std::string_view::npos) return "";
  text += cell;
  std::replace(text.begin(), text.end(), decimal, '.');
  if (strcasecmp(text.c_str(), "true") == 0) return "1";
  return strcasecmp(text.c_str(), "false") == 0 ? "0" : text;
}

template <class T>
std::optional<T> parse(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return end == text.end() && error == std::errc() ? std::optional(value) : std::nullopt;
}

}  // namespace

std::optional<double> read_real(std::string_view cell, char decimal) {
  const std::optional<double> as_it_is = decimal == '.' ? parse<double>(cell) : std::nullopt;
  return as_it_is ? as_it_is : parse<double>(plain(cell, decimal));
}

std::optional<int64_t> read_whole(std::string_view cell, char decimal) {
  const std::string text = plain(cell, decimal);
  if (const std::optional<int64_t> whole = parse<int64_t>(text)) return whole;
  const std::optional<double> real = parse<double>(text);
  if (!real || *real != std::floor(*real) || std::abs(*real) > 0x1p53) return std::nullopt;
  return static_cast<int64_t>(*real);
}

bool is_numeral(std::string_view cell) { return read_real(cell, '.') || read_real(cell, ','); }

}  // namespace forerun::cli
