// Bytes that JSON holds as text.
#pragma once

#include <string>
#include <string_view>

namespace forerun::import {

// Takes both alphabets, with or without padding and line breaks. Throws on anything else.
std::string decode_base64(std::string_view text);

}  // namespace forerun::import
