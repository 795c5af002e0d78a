#include "import/common/base64.h"

#include <cstdint>

#include "core/fail.h"

namespace forerun::import {

std::string decode_base64(std::string_view text) {
  constexpr std::string_view digits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  uint32_t bits = 0;
  int count = 0;
  for (const char letter : text) {
    if (letter == '=' || letter == '\n' || letter == '\r') continue;
    const size_t digit = digits.find(letter == '-' ? '+' : letter == '_' ? '/' : letter);
    if (digit == std::string_view::npos) invalid("a text is not in base64");
    bits = bits << 6 | static_cast<uint32_t>(digit);
    count += 6;
    if (count < 8) continue;
    count -= 8;
    bytes += static_cast<char>(bits >> count);
  }
  return bytes;
}

}  // namespace forerun::import
