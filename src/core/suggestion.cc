#include "forerun/suggestion.h"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <vector>

namespace forerun {
namespace {

// How many letters must be added, dropped, changed or swapped with a neighbour. Case is ignored.
size_t edit_distance(std::string_view a, std::string_view b) {
  const auto same = [&](size_t i, size_t j) {
    return std::tolower(static_cast<unsigned char>(a[i])) ==
           std::tolower(static_cast<unsigned char>(b[j]));
  };
  std::vector<size_t> row(b.size() + 1), above(row.size()), two_above(row.size());
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 0; i < a.size(); ++i) {
    two_above.swap(above);
    above.swap(row);
    row[0] = i + 1;
    for (size_t j = 0; j < b.size(); ++j) {
      row[j + 1] = std::min({row[j] + 1, above[j + 1] + 1, above[j] + (same(i, j) ? 0 : 1)});
      if (i > 0 && j > 0 && same(i, j - 1) && same(i - 1, j)) {
        row[j + 1] = std::min(row[j + 1], two_above[j - 1] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

std::string suggestion(std::string_view typed, std::span<const std::string> names) {
  const std::string* closest = nullptr;
  size_t least = std::min<size_t>(2 + typed.size() / 4, 8);
  for (const std::string& name : names) {
    if (std::max(name.size(), typed.size()) - std::min(name.size(), typed.size()) >= least)
      continue;
    if (const size_t distance = edit_distance(typed, name); distance < least) {
      least = distance;
      closest = &name;
    }
  }
  return closest ? "; did you mean \"" + *closest + "\"?" : "";
}

}  // namespace forerun
