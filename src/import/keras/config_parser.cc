// Python's dialect of JSON. No library reads its NaN and Infinity, and the architecture of a large
// network is most of what a load has to parse.
#include <charconv>
#include <iterator>

#include "core/fail.h"
#include "import/keras/config.h"

namespace forerun::import::keras {
namespace {

constexpr size_t deepest = 200;

// Replaces one of the dictionaries that Keras wraps Python's types in with the plain value within.
void unwrap(Config& value) {
  const Config& name = value["class_name"];
  if (value["type"].equals("ndarray") && value.has("value")) {
    value.replace(value.take("value"));
  } else if (name.equals("__tuple__") || name.equals("TensorShape") || name.equals("__numpy__") ||
             name.equals("__tensor__")) {
    value.replace(value.has("items") ? value.take("items") : value.take("config").take("value"));
  }
}

void append_utf8(uint32_t code, std::string& text) {
  const int more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text += static_cast<char>((more == 0 ? 0 : 0xff80 >> more) | code >> 6 * more);
  for (int shift = 6 * more - 6; shift >= 0; shift -= 6) {
    text += static_cast<char>(0x80 | (code >> shift & 0x3f));
  }
}

}  // namespace

class Config::Parser {
 public:
  explicit Parser(std::string_view json) : json_(json) {}

  Config whole_text() {
    skip("\xEF\xBB\xBF");
    open_.emplace_back();
    read_value(0);
    skip_spaces();
    if (at_ < json_.size()) expected("the end");
    return std::move(open_.back());
  }

 private:
  [[noreturn]] void expected(std::string_view what) const {
    invalid("the architecture is not valid JSON: expected {} at byte {}", what, at_);
  }

  char peek() const { return at_ < json_.size() ? json_[at_] : '\0'; }

  void skip_spaces() {
    while (peek() == ' ' || peek() == '\n' || peek() == '\r' || peek() == '\t') ++at_;
  }

  bool skip(std::string_view word) {
    const bool found = json_.substr(at_).starts_with(word);
    at_ += found ? word.size() : 0;
    return found;
  }

  bool skip_mark(char mark) {
    skip_spaces();
    const bool found = peek() == mark;
    at_ += found ? 1 : 0;
    return found;
  }

  // Fills the last of `open_`.
  void read_value(size_t depth) {
    Config& value = open_.back();
    if (skip_mark('"')) {
      value.kind_ = string;
      read_string(value.text_);
    } else if (skip_mark('{')) {
      read_items(dict, depth);
      unwrap(open_.back());
    } else if (skip_mark('[')) {
      read_items(list, depth);
    } else if (const bool flag = skip("true"); flag || skip("false")) {
      value.kind_ = boolean;
      value.integer_ = flag ? 1 : 0;
    } else if (!skip("null")) {
      read_number(value);
    }
  }

  // The items gather on `open_`, so that their own vector is allocated once.
  void read_items(Kind kind, size_t depth) {
    if (depth == deepest) {
      fail(Error::Kind::limit, "the architecture nests more than {} levels deep", deepest);
    }
    const char end = kind == dict ? '}' : ']';
    const auto first = std::ssize(open_);
    while (!skip_mark(end)) {
      if (std::ssize(open_) > first && !skip_mark(',')) expected(fmt::format("',' or '{}'", end));
      Config& item = open_.emplace_back();
      if (kind == dict) {
        if (!skip_mark('"')) expected("a key");
        read_string(item.key_);
        if (!skip_mark(':')) expected("':'");
      }
      read_value(depth + 1);
    }
    Config& container = open_[first - 1];
    container.kind_ = kind;
    container.items_.assign(std::move_iterator(open_.begin() + first),
                            std::move_iterator(open_.end()));
    open_.resize(first);
  }

  // From after the opening quote.
  void read_string(std::string& text) {
    while (true) {
      size_t end = at_;
      while (end < json_.size() && json_[end] != '"' && json_[end] != '\\') ++end;
      text += json_.substr(at_, end - at_);
      at_ = end;
      if (at_ == json_.size()) expected("the end of a string");
      if (json_[at_++] == '"') return;
      append_utf8(read_escape(), text);
    }
  }

  // From after the backslash.
  uint32_t read_escape() {
    constexpr std::string_view letters = "\"\\/bfnrt", meanings = "\"\\/\b\f\n\r\t";
    if (const size_t place = letters.find(peek()); place != std::string_view::npos) {
      ++at_;
      return meanings[place];
    }
    const uint32_t unit = read_unit();
    if (unit < 0xd800 || unit >= 0xe000) return unit;
    const uint32_t low = unit < 0xdc00 && skip("\\") ? read_unit() : 0;
    if (low < 0xdc00 || low >= 0xe000) expected("a pair of surrogates");
    return 0x10000 + ((unit - 0xd800) << 10) + (low - 0xdc00);
  }

  // "u" and four hexadecimal digits.
  uint32_t read_unit() {
    uint32_t unit = 0;
    if (!skip("u") || json_.size() - at_ < 4) expected("an escape");
    const char* first = json_.data() + at_;
    if (std::from_chars(first, first + 4, unit, 16).ptr != first + 4) expected("an escape");
    at_ += 4;
    return unit;
  }

  // An integer that int64 cannot hold counts as a real number. `from_chars` knows NaN and Infinity.
  void read_number(Config& value) {
    const char *first = json_.data() + at_, *last = json_.data() + json_.size();
    const auto as_real = std::from_chars(first, last, value.number_);
    const auto as_whole = std::from_chars(first, last, value.integer_);
    if (as_real.ec != std::errc()) expected("a value");
    value.kind_ = as_whole.ec == std::errc() && as_whole.ptr == as_real.ptr ? whole : real;
    at_ += as_real.ptr - first;
  }

  std::string_view json_;
  size_t at_ = 0;
  std::vector<Config> open_;  // The containers that have not ended, each followed by its items.
};

Config Config::parse(std::string_view json) { return Parser(json).whole_text(); }

}  // namespace forerun::import::keras
