#include "import/common/labels.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <optional>

#include "import/common/attributes.h"

namespace forerun::import {
namespace {

void append_utf8(std::string& text, uint32_t code) {
  const int trailing = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  const uint32_t lead = trailing == 0 ? 0 : 0xff80U >> trailing;
  text += static_cast<char>(lead | code >> 6 * trailing);
  for (int index = trailing; index-- > 0;) {
    text += static_cast<char>(0x80 | (code >> 6 * index & 0x3f));
  }
}

// Takes the parts of a literal off the front of its text.
class Literal {
 public:
  explicit Literal(std::string_view text) : rest_(text) {}

  bool take(char mark) {
    rest_ = trimmed(rest_);
    if (!rest_.starts_with(mark)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  // A quoted string, or a bare number.
  std::optional<std::string> take_item() {
    const char quote = take('"') ? '"' : take('\'') ? '\'' : '\0';
    if (quote == '\0') {
      const std::string_view digits = rest_.substr(0, rest_.find_first_not_of("0123456789"));
      rest_.remove_prefix(digits.size());
      return digits.empty() ? std::nullopt : std::optional(std::string(digits));
    }
    std::string text;
    while (!rest_.empty()) {
      const char letter = next();
      if (letter == quote) return text;
      if (letter != '\\' || rest_.empty()) {
        text += letter;
      } else {
        append_utf8(text, take_escape());
      }
    }
    return std::nullopt;
  }

 private:
  char next() {
    const char letter = rest_.front();
    rest_.remove_prefix(1);
    return letter;
  }

  uint32_t take_hex(size_t count) {
    const std::string_view digits = rest_.substr(0, count);
    uint32_t code = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), code, 16);
    rest_.remove_prefix(digits.size());
    return std::min<uint32_t>(code, 0x10ffff);
  }

  uint32_t take_escape() {
    switch (const char letter = next()) {
      case 'n': return '\n';
      case 't': return '\t';
      case 'r': return '\r';
      case 'x': return take_hex(2);
      case 'U': return take_hex(8);
      case 'u': break;
      default: return static_cast<uint8_t>(letter);
    }
    // JSON writes a code above 16 bits as a pair of surrogates.
    const uint32_t high = take_hex(4);
    if (high >> 10 != 0xd800 >> 10 || !rest_.starts_with("\\u")) return high;
    rest_.remove_prefix(2);
    return 0x10000 + ((high & 0x3ff) << 10 | (take_hex(4) & 0x3ff));
  }

  std::string_view rest_;
};

}  // namespace

std::vector<std::string> parse_labels(std::string_view text) {
  Literal literal(text);
  const bool by_index = literal.take('{');
  if (!by_index && !literal.take('[')) return {};
  std::map<int64_t, std::string> names;
  for (bool more = true; !literal.take(by_index ? '}' : ']'); more = literal.take(',')) {
    const std::optional<int64_t> index =
        by_index ? parse_integer(literal.take_item().value_or("")) : std::ssize(names);
    if (!more || !index || (by_index && !literal.take(':'))) return {};
    const std::optional<std::string> name = literal.take_item();
    if (!name) return {};
    names[*index] = *name;
  }
  std::vector<std::string> labels;
  for (auto& [index, name] : names) {
    if (index != std::ssize(labels)) return {};
    labels.push_back(std::move(name));
  }
  return labels;
}

std::vector<std::string> find_labels(const Metadata& metadata) {
  // "names" is Ultralytics's key, and "id2label" Hugging Face's.
  constexpr std::string_view keys[] = {"names", "labels", "classes", "class_names", "id2label"};
  for (const auto& [key, text] : metadata) {
    if (std::ranges::find(keys, key) == std::end(keys)) continue;
    if (std::vector<std::string> labels = parse_labels(text); !labels.empty()) return labels;
  }
  return {};
}

void add_labels(const std::vector<std::string>& labels, std::vector<TensorInfo>& outputs) {
  for (TensorInfo& output : outputs) {
    const int rank = output.shape ? output.shape->rank() : 0;
    if ((rank == 1 || rank == 2) && output.labels.empty() &&
        (*output.shape)[rank - 1] == std::ssize(labels)) {
      output.labels = labels;
    }
  }
}

}  // namespace forerun::import
