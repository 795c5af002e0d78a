#include "cli/inputs/sheet.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <set>
#include <tuple>

#include "cli/inputs/numerals.h"
#include "cli/inputs/text.h"
#include "core/fail.h"

namespace forerun::cli {
namespace {

// The delimiter and the header are looked for in this many lines.
constexpr size_t sampled_lines = 200;

std::string_view sample_of(std::string_view text) {
  size_t end = 0;
  for (size_t line = 0; line < sampled_lines && end < text.size(); ++line) {
    end = std::min(text.find('\n', end), text.size()) + 1;
  }
  return text.substr(0, end);
}

// The columns of `row` that have one of `names`: exactly, or else in another case.
std::vector<size_t> columns_named(const Cells& cells, size_t row, const Words& names) {
  const auto lower = [](uint8_t letter) { return std::tolower(letter); };
  std::vector<size_t> exact, similar;
  for (const std::string& name : names) {
    const std::string_view wanted = trimmed(name);
    for (size_t column = 0, width = cells.width(row); column < width; ++column) {
      const std::string_view cell = trimmed(cells.at(row, column));
      if (cell.size() != wanted.size() || cell.empty()) continue;
      if (cell == wanted) exact.push_back(column);
      if (std::ranges::equal(cell, wanted, {}, lower, lower)) similar.push_back(column);
    }
    if (!exact.empty()) return exact;
  }
  return similar;
}

struct Header {
  size_t row = 0;
  size_t names = 0;  // How many of those that are wanted it has.
};

Header best_header(const Cells& cells, const Expected& expected) {
  Header best;
  const size_t rows = std::min(cells.rows(), sampled_lines);
  for (size_t row = 0; row < rows && best.names < expected.names.size(); ++row) {
    const size_t found = std::ranges::count_if(expected.names, [&](const Words& names) {
      return !columns_named(cells, row, names).empty();
    });
    if (found > best.names) best = {row, found};
  }
  return best;
}

size_t count_numerals(const Cells& cells, size_t row) {
  size_t count = 0;
  for (size_t column = 0, width = cells.width(row); column < width; ++column) {
    count += is_numeral(cells.at(row, column)) ? 1 : 0;
  }
  return count;
}

// The width that most rows have, or of equally many the greater.
size_t usual_width(const Cells& cells) {
  std::map<size_t, size_t> counts;
  for (size_t row = 0; row < std::min(cells.rows(), sampled_lines); ++row) {
    if (count_numerals(cells, row) > 0) ++counts[cells.width(row)];
  }
  std::pair<size_t, size_t> best;
  for (const auto& [width, count] : counts) best = std::max(best, {count, width});
  return best.second;
}

// Greater is a likelier delimiter. Under a wrong one the cells are no names and no numbers.
auto plausibility(const Cells& cells, const Expected& expected) {
  const Header header = best_header(cells, expected);
  size_t numeric_rows = 0;
  for (size_t row = 0; header.names == 0 && row < cells.rows(); ++row) {
    const size_t width = cells.width(row);
    numeric_rows += width > 0 && count_numerals(cells, row) == width ? 1 : 0;
  }
  const size_t width = header.names > 0 ? cells.width(header.row) : usual_width(cells);
  const bool fits = header.names == 0 && width > 0 && width == expected.width;
  // "1,5;2,5" has more cells under the comma, which therefore counts for least.
  const bool splits = width > 1 && cells.delimiter() != ',';
  return std::tuple(header.names, numeric_rows * 2 > cells.rows(), fits, numeric_rows, splits,
                    width);
}

Cells split(std::string_view text, const Expected& expected) {
  const std::string_view sample = sample_of(text);
  Cells best(sample, ';');
  auto best_score = plausibility(best, expected);
  for (const char delimiter : {'\t', ',', '|', ' '}) {
    Cells cells(sample, delimiter);
    const auto score = plausibility(cells, expected);
    // Spaces part only numbers. A name or a text may well hold one.
    if (score <= best_score || (delimiter == ' ' && std::get<3>(score) == 0)) continue;
    best = std::move(cells);
    best_score = score;
  }
  // A header such as "a, b" shows that the spaces are no part of the cells.
  const size_t row = best_header(best, expected).row;
  bool padded = false;
  for (size_t column = 0; row < best.rows() && column < best.width(row); ++column) {
    padded = padded || trimmed(best.at(row, column)) != best.at(row, column);
  }
  return {text, best.delimiter(), padded && best.delimiter() != ' '};
}

bool has_values(const Cells& cells, size_t row) {
  static const std::set<std::string_view> missing = {"?",  "#N/A", "N/A",  "n/a",
                                                     "NA", "None", "NULL", "null"};
  size_t count = count_numerals(cells, row), width = cells.width(row);
  if (count > 0) return true;
  for (size_t column = 0; column < width; ++column)
    count += missing.count(trimmed(cells.at(row, column)));
  return count > 0 && count == width;
}

// A title or a header has no values in it, and a lone cell is no row of a wider table.
size_t first_row_of_values(const Cells& cells) {
  const size_t least_width = std::min<size_t>(usual_width(cells), 2);
  size_t row = 0;
  while (row < cells.rows() && (!has_values(cells, row) || cells.width(row) < least_width)) ++row;
  return row;
}

// Whether the row is 0, 1, 2 ..., as pandas names columns that have no names.
bool counts_columns(const Cells& cells, size_t row) {
  const size_t first = cells.at(row, 0).empty() ? 1 : 0, width = cells.width(row);
  for (size_t column = first; column < width; ++column) {
    if (cells.at(row, column) != std::to_string(column - first)) return false;
  }
  return width - first >= 2;
}

}  // namespace

Sheet::Sheet(std::string_view text, const Expected& expected, std::optional<size_t> header)
    : cells_(split(text, expected)) {
  if (cells_.ends_in_quote()) misuse("row {}: a quote is never closed", cells_.rows() + 1);
  if (header) {
    if (*header > cells_.rows()) misuse("--header is {}, past the last row", *header);
    if (*header > 0) header_ = *header - 1;
    find_rows(*header);
  } else if (const Header found = best_header(cells_, expected); found.names > 0) {
    header_ = found.row;
    find_rows(found.row + 1);
  } else {
    const size_t first = first_row_of_values(cells_);
    if (first < cells_.rows() && counts_columns(cells_, first)) {
      misuse(
          "row {0} counts 0, 1 ..., and may be a header or data: give --header {0} or --header 0",
          first + 1);
    }
    const size_t width = first < cells_.rows() ? cells_.width(first) : 1;
    for (size_t row = 0; row < first; ++row) {
      if (cells_.width(row) >= width && !(header_ && first == cells_.rows())) header_ = row;
    }
    find_rows(header_ && first < cells_.rows() ? *header_ + 1 : first);
  }
}

void Sheet::find_rows(size_t first) {
  const size_t named = header_ ? cells_.width(*header_) : SIZE_MAX;
  const auto repeats_header = [&](size_t row) {
    size_t column = 0;
    while (column < named && cells_.at(row, column) == cells_.at(*header_, column)) ++column;
    return column == named;
  };
  for (size_t row = first; row < cells_.rows(); ++row) {
    const size_t width = cells_.width(row);
    if (width > named) {
      misuse("row {} has {} cells and the header {}; a cell that holds \"{}\" needs quotes",
             row + 1, width, named, cells_.delimiter());
    }
    // Files that were joined end to end repeat their header.
    if (width > 0 && !(width == named && named > 1 && repeats_header(row))) rows_.push_back(row);
  }
}

std::vector<size_t> Sheet::data_columns() const {
  size_t width = header_ ? cells_.width(*header_) : 0;
  for (const size_t row : rows_) width = std::max(width, cells_.width(row));
  std::vector<size_t> columns;
  for (size_t column = 0; column < width; ++column) {
    const auto is_filled = [&](size_t row) { return !trimmed(cells_.at(row, column)).empty(); };
    const bool is_index =
        header_ && column == 0 && (!is_filled(*header_) || cells_.at(*header_, 0) == "Unnamed: 0");
    if (!is_index && ((header_ && is_filled(*header_)) || std::ranges::any_of(rows_, is_filled))) {
      columns.push_back(column);
    }
  }
  return columns;
}

std::optional<size_t> Sheet::find_column(const Words& names) const {
  if (!header_) return std::nullopt;
  const std::vector<size_t> found = columns_named(cells_, *header_, names);
  if (found.size() > 1) misuse("it has several columns \"{}\"", names[0]);
  return found.empty() ? std::nullopt : std::optional(found[0]);
}

std::string Sheet::place(size_t row, size_t column) const {
  if (!header_) return fmt::format("row {}, column {}", row + 1, column + 1);
  return fmt::format("row {}, column \"{}\"", row + 1, trimmed(cells_.at(*header_, column)));
}

std::string Sheet::listed_columns() const {
  if (!header_) return "it has no header";
  constexpr size_t most = 20;
  std::string text = fmt::format("its header in row {} has", *header_ + 1);
  const size_t width = cells_.width(*header_);
  for (size_t column = 0; column < std::min(width, most); ++column) {
    text += fmt::format("{} \"{:.60}\"", column == 0 ? "" : ",", cells_.at(*header_, column));
  }
  return width > most ? text + " ..." : text;
}

}  // namespace forerun::cli
