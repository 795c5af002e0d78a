// The order of names in which a number counts by its value: output_2 comes before output_10.
#pragma once

#include <algorithm>
#include <string_view>
#include <utility>

namespace forerun::import {

inline bool is_naturally_before(std::string_view a, std::string_view b) {
  const auto digits = [](std::string_view text) {
    return text.substr(0, text.find_first_not_of("0123456789"));
  };
  while (!a.empty() && !b.empty()) {
    const std::string_view x = digits(a), y = digits(b);
    if (x.empty() || y.empty()) {
      if (a[0] != b[0]) break;
    } else if (x != y) {
      return std::pair(x.size(), x) < std::pair(y.size(), y);
    }
    a.remove_prefix(std::max<size_t>(x.size(), 1));
    b.remove_prefix(std::max<size_t>(x.size(), 1));
  }
  return a < b;
}

}  // namespace forerun::import
