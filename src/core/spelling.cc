#include "core/spelling.h"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "core/fail.h"
#include "forerun/text.h"

namespace forerun {
namespace {

// Levenshtein's distance, over the last characters alone of very long names.
size_t edit_distance(std::string_view a, std::string_view b) {
  constexpr size_t longest = 128;
  a.remove_prefix(a.size() - std::min(a.size(), longest));
  b.remove_prefix(b.size() - std::min(b.size(), longest));
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string nearest_names(std::string_view name, const std::vector<std::string_view>& known) {
  constexpr size_t most = 5;
  // A name that holds the one asked for, as "model/dense/BiasAdd" holds "dense", comes first.
  std::vector<std::tuple<bool, size_t, std::string_view>> ranked;
  for (const std::string_view other : known) {
    ranked.emplace_back(other.find(name) == std::string_view::npos, edit_distance(name, other),
                        other);
  }
  std::sort(ranked.begin(), ranked.end());
  std::string text;
  for (size_t i = 0; i < std::min(most, ranked.size()); ++i) {
    text += fmt::format(R"({}"{}")", i == 0 ? "" : ", ", std::get<2>(ranked[i]));
  }
  return text;
}

std::string suggestion(std::string_view typed, std::span<const std::string> names) {
  std::string text;
  size_t least = 3 + typed.size() / 6;
  for (const std::string& name : names) {
    if (const size_t distance = edit_distance(typed, name); distance < least) {
      least = distance;
      text = fmt::format(R"(; did you mean "{}"?)", name);
    }
  }
  return text;
}

}  // namespace forerun
