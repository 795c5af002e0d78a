// A CSV file, split into its cells.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace forerun::cli {

// Rows count from 0, with the blank ones, so that row r is a spreadsheet's row r + 1.
class Cells {
 public:
  // A space as the delimiter stands for any run of spaces. `padded` drops the spaces around cells.
  Cells(std::string_view text, char delimiter, bool padded = false);

  char delimiter() const { return delimiter_; }
  size_t rows() const { return row_ends_.size(); }
  // Up to the row's last cell that is not blank.
  size_t width(size_t row) const;
  // Empty past the end of the row.
  std::string_view at(size_t row, size_t column) const;
  // Whether the last cell opens a quote that never closes.
  bool ends_in_quote() const { return ends_in_quote_; }

 private:
  size_t first_cell(size_t row) const { return row == 0 ? 0 : row_ends_[row - 1]; }
  void add_cell(std::string_view cell);
  void end_row(int terminator);

  char delimiter_;
  std::string content_;
  std::vector<size_t> cell_ends_;  // In `content_`.
  std::vector<size_t> row_ends_;   // In `cell_ends_`.
  bool after_return_ = false;
  bool ends_in_quote_ = false;
};

}  // namespace forerun::cli
