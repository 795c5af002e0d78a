// Numbers as spreadsheets write them, with a decimal point or comma and with groups of thousands.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace forerun::cli {

// `decimal` is '.' or ','. TRUE and FALSE are 1 and 0.
std::optional<double> read_real(std::string_view cell, char decimal);
// Keeps all the digits of a long one.
std::optional<int64_t> read_whole(std::string_view cell, char decimal);

// Whether it is a number with either decimal mark.
bool is_numeral(std::string_view cell);

}  // namespace forerun::cli
