// Splits TorchScript's source into words, numbers, strings and marks.
#pragma once

#include <string>
#include <string_view>

#include "import/torch/heap.h"

namespace forerun::import::torch {

class Tokens {
 public:
  enum Kind : uint8_t { word, literal, mark, end_of_line, end };

  Tokens(std::string_view source, Heap& heap);

  Kind kind() const { return kind_; }
  // The indentation of the line that the current token is in.
  size_t indent() const { return indent_; }
  bool is(std::string_view spelling) const { return kind_ != literal && spelling_ == spelling; }
  // Whether the current word is the name of a keyword argument.
  bool is_keyword() const { return kind_ == word && rest_.starts_with('='); }

  // Each of these moves on to the next token. A line's end is spelled "\n".
  bool skip(std::string_view spelling);
  void expect(std::string_view spelling);
  std::string take_word();
  Item take_literal();

  [[noreturn]] void expected(std::string_view what) const;

 private:
  void advance();
  void start_line();
  void read_number();
  void read_string();

  Heap& heap_;
  std::string_view rest_;
  std::string_view spelling_;
  Item constant_;
  Kind kind_ = mark;
  size_t indent_ = 0;
  int64_t open_brackets_ = 0;
  int64_t line_ = 1;
};

}  // namespace forerun::import::torch
