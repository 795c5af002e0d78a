// Finds the table in a CSV file: its delimiter, its header below any title, and its rows.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/arguments.h"
#include "cli/inputs/cells.h"

namespace forerun::cli {

// What is known of a table before it is read.
struct Expected {
  std::vector<Words> names;  // For each column that is wanted, the names that it may have.
  size_t width = 0;          // Of a table that is wanted whole. 0 where that is open.
};

class Sheet {
 public:
  // `header` is --header's number.
  Sheet(std::string_view text, const Expected& expected, std::optional<size_t> header);

  const Cells& cells() const { return cells_; }
  // The rows of data, without the blank ones.
  const std::vector<size_t>& rows() const { return rows_; }
  // All the columns that hold something, but for an index without a name.
  std::vector<size_t> data_columns() const;
  std::optional<size_t> find_column(const Words& names) const;

  // For messages: `row 7, column "age"`, and `"age", "town"`.
  std::string place(size_t row, size_t column) const;
  std::string listed_columns() const;

 private:
  void find_rows(size_t first);

  Cells cells_;
  std::optional<size_t> header_;
  std::vector<size_t> rows_;
};

}  // namespace forerun::cli
