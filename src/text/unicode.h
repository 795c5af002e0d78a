// The characters of UTF-8 text, and their case.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace forerun::text {

constexpr bool starts_character(char byte) { return (byte & 0xc0) != 0x80; }
int64_t count_characters(std::string_view text);
// The offset `count` characters after `offset`, or the end of the text.
size_t skip_characters(std::string_view text, size_t offset, int64_t count = 1);

// Takes the first character off a text that has one. Throws if it is not UTF-8.
int32_t take_character(std::string_view& text);
bool is_character(int32_t code);
void append_character(std::string& text, int32_t code);

enum class Case : uint8_t { lower, upper };
enum class CaseRules : uint8_t {
  ascii,   // Only A to Z change, as in TensorFlow by default.
  simple,  // Each character becomes one character, as by towlower in ONNX Runtime.
  full,    // With Unicode's special casing, as by ICU in TensorFlow: "ß" becomes "SS".
};

std::string change_case(std::string_view text, Case to, CaseRules rules);

}  // namespace forerun::text
