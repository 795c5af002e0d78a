#include <clocale>
#include <cstdint>
#include <cwchar>

#include "core/fail.h"
#include "forerun/text.h"

namespace forerun {
namespace {

struct Character {
  size_t bytes;
  int columns;  // Negative if it must not be printed.
};

Character first_character(std::string_view text) {
  if (text[0] >= ' ' && text[0] <= '~') return {1, 1};
  static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t usual = uselocale(utf8);
  wchar_t code = 0;
  mbstate_t state{};
  const size_t bytes = std::mbrtowc(&code, text.data(), text.size(), &state);
  const int columns = wcwidth(code);
  uselocale(usual);
  const bool turns_text = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  if (bytes == 0 || bytes > text.size() || columns < 0 || turns_text) return {1, -1};
  return {bytes, columns};
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const Character next = first_character(text);
    if (next.columns >= 0) {
      result += text.substr(0, next.bytes);
    } else {
      result += fmt::format("\\x{:02x}", static_cast<uint8_t>(text[0]));
    }
    text.remove_prefix(next.bytes);
  }
  return result;
}

size_t printed_width(std::string_view text) {
  size_t width = 0;
  while (!text.empty()) {
    const Character next = first_character(text);
    width += next.columns >= 0 ? next.columns : 4;
    text.remove_prefix(next.bytes);
  }
  return width;
}

}  // namespace forerun
