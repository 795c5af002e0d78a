#include "cli/inputs/text.h"

#include <iconv.h>
#include <utf8.h>

#include <algorithm>

#include "core/fail.h"
#include "io/bytes.h"

namespace forerun::cli {
namespace {

std::string to_utf8(std::string source, const std::string& encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<intptr_t>(converter) == -1) {
    misuse("the encoding \"{}\" is unknown; `iconv --list` names them", encoding);
  }
  std::string text(source.size() * 4, '\0');
  char *from = source.data(), *to = text.data();
  size_t unread = source.size(), room = text.size();
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  if (unread > 0) misuse("byte {} is not {} text", source.size() - unread, encoding);
  text.resize(text.size() - room);
  return text;
}

}  // namespace

std::string decode_text(std::span<const std::byte> bytes, const std::string& encoding) {
  std::string text(as_text(bytes));
  if (!encoding.empty()) text = to_utf8(std::move(text), encoding);
  if (text.find('\0') != std::string::npos) {
    misuse("it holds a zero byte, which is no text; if it is UTF-16, give --encoding utf-16");
  }
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  return text;
}

void check_utf8(std::string_view text) {
  if (utf8::is_valid(text.begin(), text.end())) return;
  misuse("it is not UTF-8; save the file as UTF-8, or give --encoding, such as windows-1252");
}

std::vector<std::string> split_lines(std::string_view text) {
  std::vector<std::string> lines;
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    lines.emplace_back(text.substr(0, end));
    try {
      check_utf8(lines.back());
    } catch (const Error& error) {
      throw error.within(fmt::format("line {}", lines.size()));
    }
    text.remove_prefix(end);
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(text.size(), 1));
  }
  while (!lines.empty() && trimmed(lines.back()).empty()) lines.pop_back();
  return lines;
}

std::string_view trimmed(std::string_view text) {
  for (size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view space : {" ", "\t", "\u00a0", "\u202f"}) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

}  // namespace forerun::cli
