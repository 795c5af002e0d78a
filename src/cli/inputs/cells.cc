#include "cli/inputs/cells.h"

#include <csv.h>

#include <memory>
#include <new>

#include "cli/inputs/text.h"

namespace forerun::cli {

Cells::Cells(std::string_view text, char delimiter, bool padded) : delimiter_(delimiter) {
  csv_parser parser{};
  csv_init(&parser, CSV_REPALL_NL | CSV_STRICT_FINI);
  const std::unique_ptr<csv_parser, void (*)(csv_parser*)> owner(&parser, csv_free);
  csv_set_delim(&parser, delimiter);
  csv_set_blk_size(&parser, 1 << 16);
  if (!padded) csv_set_space_func(&parser, [](unsigned char) { return 0; });
  const auto on_cell = [](void* first, size_t size, void* self) {
    static_cast<Cells*>(self)->add_cell({static_cast<const char*>(first), size});
  };
  const auto on_row = [](int end, void* self) { static_cast<Cells*>(self)->end_row(end); };
  if (csv_parse(&parser, text.data(), text.size(), on_cell, on_row, this) != text.size()) {
    throw std::bad_alloc();
  }
  // libcsv looks for an open quote only if it is strict, and until here it must take a stray one.
  csv_set_opts(&parser, CSV_STRICT | CSV_STRICT_FINI);
  ends_in_quote_ = csv_fini(&parser, on_cell, on_row, this) != 0;
}

void Cells::add_cell(std::string_view cell) {
  if (cell.empty() && delimiter_ == ' ') return;
  content_ += cell;
  cell_ends_.push_back(content_.size());
}

void Cells::end_row(int terminator) {
  const bool is_empty = cell_ends_.size() == first_cell(rows());
  if (!(is_empty && after_return_ && terminator == '\n')) row_ends_.push_back(cell_ends_.size());
  after_return_ = terminator == '\r';
}

size_t Cells::width(size_t row) const {
  size_t count = row_ends_[row] - first_cell(row);
  while (count > 0 && trimmed(at(row, count - 1)).empty()) --count;
  return count;
}

std::string_view Cells::at(size_t row, size_t column) const {
  const size_t cell = first_cell(row) + column;
  if (cell >= row_ends_[row]) return {};
  const size_t start = cell == 0 ? 0 : cell_ends_[cell - 1];
  return std::string_view(content_).substr(start, cell_ends_[cell] - start);
}

}  // namespace forerun::cli
