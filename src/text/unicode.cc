#include "text/unicode.h"

#include <utf8proc.h>

#include <algorithm>

#include "core/fail.h"
#include "core/strings.h"

namespace forerun::text {
namespace {

constexpr int32_t sharp_s = 0xdf;
constexpr int32_t dotted_capital_i = 0x130;
constexpr int32_t dot_above = 0x307;
constexpr int32_t capital_sigma = 0x3a3;
constexpr int32_t final_sigma = 0x3c2;
constexpr int32_t capital_sharp_s = 0x1e9e;

// utf8proc departs from Unicode's table in giving "ß" a capital.
int32_t simple_case(int32_t code, Case to) {
  if (to == Case::lower) return utf8proc_tolower(code);
  return code == sharp_s ? code : utf8proc_toupper(code);
}

bool is_cased(int32_t code) {
  const utf8proc_category_t category = utf8proc_category(code);
  return category == UTF8PROC_CATEGORY_LL || category == UTF8PROC_CATEGORY_LU ||
         category == UTF8PROC_CATEGORY_LT || code == U'ª' || code == U'º' ||
         utf8proc_tolower(code) != utf8proc_toupper(code);
}

// Marks, modifiers, and the punctuation that may stand within a word.
bool is_case_ignorable(int32_t code) {
  switch (utf8proc_category(code)) {
    case UTF8PROC_CATEGORY_MN:
    case UTF8PROC_CATEGORY_ME:
    case UTF8PROC_CATEGORY_CF:
    case UTF8PROC_CATEGORY_LM:
    case UTF8PROC_CATEGORY_SK: return true;
    default: break;
  }
  constexpr std::u32string_view within_words =
      U"'.:\u00b7\u0387\u055f\u05f4\u2018\u2019\u2024\u2027\ufe13\ufe52\ufe55\uff07\uff0e\uff1a";
  return within_words.find(static_cast<char32_t>(code)) != std::u32string_view::npos;
}

bool starts_with_cased(std::string_view text) {
  while (!text.empty()) {
    if (const int32_t code = take_character(text); !is_case_ignorable(code)) return is_cased(code);
  }
  return false;
}

std::string fully_lower(std::string_view text) {
  std::string result;
  for (bool after_cased = false; !text.empty();) {
    const int32_t code = take_character(text);
    const bool ends_word = code == capital_sigma && after_cased && !starts_with_cased(text);
    append_character(result, ends_word ? final_sigma : utf8proc_tolower(code));
    if (code == dotted_capital_i) append_character(result, dot_above);
    if (!is_case_ignorable(code)) after_cased = is_cased(code);
  }
  return result;
}

// A small letter whose capital is several characters folds to the small forms of those.
std::string fully_upper(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const int32_t code = take_character(text);
    int32_t folded[4];
    const auto count =
        utf8proc_decompose_char(code, folded, std::ssize(folded), UTF8PROC_CASEFOLD, nullptr);
    if (count < 2 || code == dotted_capital_i || code == capital_sharp_s) {
      append_character(result, simple_case(code, Case::upper));
      continue;
    }
    for (const int32_t part : std::span(folded, count)) {
      append_character(result, simple_case(part, Case::upper));
    }
  }
  return result;
}

}  // namespace

int64_t count_characters(std::string_view text) {
  return std::ranges::count_if(text, starts_character);
}

size_t skip_characters(std::string_view text, size_t offset, int64_t count) {
  for (; count > 0 && offset < text.size(); --count) {
    offset = std::find_if(text.begin() + offset + 1, text.end(), starts_character) - text.begin();
  }
  return offset;
}

int32_t take_character(std::string_view& text) {
  int32_t code = 0;
  const auto size =
      utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &code);
  if (size <= 0) misuse("a text is not UTF-8 from {} on", quoted_text(text));
  text.remove_prefix(size);
  return code;
}

bool is_character(int32_t code) { return utf8proc_codepoint_valid(code); }

void append_character(std::string& text, int32_t code) {
  uint8_t bytes[4];
  text.append(reinterpret_cast<const char*>(bytes), utf8proc_encode_char(code, bytes));
}

std::string change_case(std::string_view text, Case to, CaseRules rules) {
  std::string result;
  if (rules == CaseRules::ascii || std::ranges::all_of(text, [](uint8_t b) { return b < 0x80; })) {
    const char first = to == Case::lower ? 'A' : 'a';
    result = text;
    for (char& byte : result) {
      byte = static_cast<char>(byte ^ (static_cast<uint8_t>(byte - first) < 26 ? 'a' - 'A' : 0));
    }
  } else if (rules == CaseRules::simple) {
    while (!text.empty()) append_character(result, simple_case(take_character(text), to));
  } else {
    result = to == Case::lower ? fully_lower(text) : fully_upper(text);
  }
  return result;
}

}  // namespace forerun::text
