#include "import/torch/script/tokens.h"

#include <algorithm>
#include <charconv>
#include <cmath>

namespace forerun::import::torch {
namespace {

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

bool is_in_word(char letter) {
  const auto lower = static_cast<uint8_t>(letter | 0x20);
  return is_digit(letter) || letter == '_' || (lower >= 'a' && lower <= 'z') || lower >= 0x80;
}

}  // namespace

Tokens::Tokens(std::string_view source, Heap& heap) : heap_(heap), rest_(source) {
  start_line();
  advance();
}

void Tokens::expected(std::string_view what) const {
  invalid(R"(expected {} in line {}, found "{}")", what, line_,
          kind_ >= end_of_line ? "the end of the line" : spelling_.substr(0, 40));
}

bool Tokens::skip(std::string_view spelling) {
  if (!is(spelling)) return false;
  advance();
  return true;
}

void Tokens::expect(std::string_view spelling) {
  if (!skip(spelling)) expected(spelling == "\n" ? "the end of the line" : spelling);
}

std::string Tokens::take_word() {
  if (kind_ != word) expected("a name");
  std::string text(spelling_);
  advance();
  return text;
}

Item Tokens::take_literal() {
  const Item taken = constant_;
  advance();
  return taken;
}

void Tokens::start_line() {
  const std::string_view blank = rest_.substr(0, rest_.find_first_not_of(" \n"));
  line_ += std::ranges::count(blank, '\n');
  indent_ = blank.size() - (blank.rfind('\n') + 1);
  rest_.remove_prefix(blank.size());
}

void Tokens::advance() {
  heap_.spend(1);
  const bool line_has_ended = kind_ >= end_of_line;
  if (line_has_ended) start_line();
  rest_.remove_prefix(
      std::min(rest_.find_first_not_of(open_brackets_ > 0 ? " \n" : " "), rest_.size()));
  if (rest_.empty() || rest_[0] == '\n') {
    kind_ = line_has_ended ? end : end_of_line;
    spelling_ = line_has_ended ? "" : "\n";
    return;
  }

  const std::string_view start = rest_;
  const char first = rest_[0];
  if (rest_.starts_with("->")) {
    kind_ = mark;
    rest_.remove_prefix(2);
  } else if (is_digit(first) || first == '-') {
    read_number();
  } else if (first == '"' || first == '\'') {
    read_string();
  } else if (is_in_word(first)) {
    kind_ = word;
    rest_.remove_prefix(std::ranges::find_if_not(rest_, is_in_word) - rest_.begin());
  } else {
    kind_ = mark;
    if (first == '(' || first == '[' || first == '{') ++open_brackets_;
    if (first == ')' || first == ']' || first == '}') --open_brackets_;
    rest_.remove_prefix(1);
  }
  spelling_ = start.substr(0, start.size() - rest_.size());
}

void Tokens::read_number() {
  double real = 0;
  int64_t whole = 0;
  const std::from_chars_result as_real = std::from_chars(rest_.begin(), rest_.end(), real);
  const std::from_chars_result as_whole = std::from_chars(rest_.begin(), rest_.end(), whole);
  if (as_real.ec == std::errc::invalid_argument) expected("a number");
  const bool is_whole = as_whole.ec == std::errc() && as_whole.ptr == as_real.ptr;
  constant_ = is_whole ? Item::of_integer(whole) : Item::of_real(real);
  kind_ = literal;
  rest_.remove_prefix(as_real.ptr - rest_.data());
  if (rest_.starts_with('j')) unsupported("a complex number is not supported");
}

void Tokens::read_string() {
  constexpr std::string_view escapes = "abfnrtv", meanings = "\a\b\f\n\r\t\v";
  std::string text;
  size_t at = 1;
  for (; at < rest_.size() && rest_[at] != rest_[0]; ++at) {
    char letter = rest_[at];
    if (letter == '\\' && at + 1 < rest_.size()) {
      letter = rest_[++at];
      if (const size_t known = escapes.find(letter); known != std::string_view::npos) {
        letter = meanings[known];
      } else if (unsigned code = 0; is_digit(letter)) {
        const std::string_view digits = rest_.substr(at, 3);
        std::from_chars(digits.data(), digits.data() + digits.size(), code, 8);
        letter = static_cast<char>(code);
        at += digits.size() - 1;
      }
    }
    text += letter;
  }
  if (at == rest_.size()) expected("the end of a string");
  constant_ = heap_.text(std::move(text));
  kind_ = literal;
  rest_.remove_prefix(at + 1);
}

}  // namespace forerun::import::torch
