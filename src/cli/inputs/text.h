// Text files.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace forerun::cli {

// The content in UTF-8, without a byte order mark. An empty `encoding` stands for UTF-8, which is
// not checked here, so that the caller can say where a fault lies.
std::string decode_text(std::span<const std::byte> bytes, const std::string& encoding);

// Throws unless `text` is UTF-8.
void check_utf8(std::string_view text);

// Lines end as on Unix, Windows or the old Mac OS. Blank ones at the end are dropped.
std::vector<std::string> split_lines(std::string_view text);

// Without the spaces at its ends, those that do not break included.
std::string_view trimmed(std::string_view text);

}  // namespace forerun::cli
