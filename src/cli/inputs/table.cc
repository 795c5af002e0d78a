#include "cli/inputs/table.h"

#include <algorithm>

#include "cli/inputs/numerals.h"
#include "cli/inputs/sheet.h"
#include "cli/inputs/text.h"
#include "core/fail.h"

namespace forerun::cli {
namespace {

using Columns = std::vector<size_t>;

// The values in one row of `input`, or 0 where that is open.
size_t row_size(const TensorInfo& input) {
  if (!input.shape || input.shape->rank() == 0) return 0;
  return std::max<int64_t>(input.shape->count(1, input.shape->rank()), 0);
}

Expected expected_for(std::span<const TensorInfo> inputs, const TextOptions& options) {
  if (!options.columns.empty() && inputs.size() != 1) {
    throw UsageError("--columns is for one input; name it as --input NAME=FILE");
  }
  Expected expected{.width = inputs.size() == 1 ? row_size(inputs[0]) : 0};
  for (const std::string& name : options.columns) expected.names.push_back({name});
  if (!options.columns.empty() || expected.width > 1) return expected;
  for (const TensorInfo& input : inputs) {
    Words& names = expected.names.emplace_back(input.aliases);
    names.insert(names.begin(), input.name);
  }
  return expected;
}

Columns all_columns(const Sheet& sheet, const TensorInfo& input) {
  Columns columns = sheet.data_columns();
  if (const size_t wanted = row_size(input); wanted > 0 && wanted != columns.size()) {
    misuse("it has {} columns, and the input \"{}\" takes {}; {}; --columns chooses among them",
           columns.size(), input.name, wanted, sheet.listed_columns());
  }
  return columns;
}

std::vector<Columns> choose_columns(const Sheet& sheet, std::span<const TensorInfo> inputs,
                                    const Expected& expected, const TextOptions& options) {
  const bool takes_all = inputs.size() == 1 && options.columns.empty() &&
                         (inputs[0].dtype != DType::string || options.header);
  if (takes_all && (expected.names.empty() || !sheet.find_column(expected.names[0]))) {
    return {all_columns(sheet, inputs[0])};
  }
  if (expected.names.empty()) misuse("--columns must name the columns of \"{}\"", inputs[0].name);
  std::vector<Columns> chosen(inputs.size());
  for (size_t index = 0; index < expected.names.size(); ++index) {
    const std::optional<size_t> column = sheet.find_column(expected.names[index]);
    if (!column) {
      misuse("it has no column \"{}\"; {}{}", expected.names[index][0], sheet.listed_columns(),
             inputs.size() == 1 && options.columns.empty() ? "; --columns names another" : "");
    }
    chosen[inputs.size() == 1 ? 0 : index].push_back(*column);
  }
  return chosen;
}

// The first cell that is a number under only one of the marks settles it for the file.
char decimal_mark(const Sheet& sheet, const Columns& numeric) {
  const Cells& cells = sheet.cells();
  std::string doubt;
  for (const size_t row : sheet.rows()) {
    for (const size_t column : numeric) {
      const std::string_view cell = cells.at(row, column);
      if (cell.find_first_of(".,") == std::string_view::npos) continue;
      const bool point = read_real(cell, '.').has_value(), comma = read_real(cell, ',').has_value();
      if (point != comma) return point ? '.' : ',';
      // Only where commas are decimal marks, which the semicolon hints at, may 1.234 be 1234.
      if (point && doubt.empty() && (cell.find(',') != cell.npos || cells.delimiter() == ';')) {
        doubt = fmt::format("{}: \"{}\"", sheet.place(row, column), cell);
      }
    }
  }
  if (doubt.empty()) return '.';
  misuse("{} may be a fraction or count thousands: give --decimal point or --decimal comma", doubt);
}

class CellReader {
 public:
  CellReader(char decimal, std::optional<double> missing) : decimal_(decimal), missing_(missing) {}

  static void read(std::string_view cell, std::string& text) {
    check_utf8(cell);
    text = cell;
  }

  void read(std::string_view cell, double& number) const {
    const std::optional<double> found = read_real(cell, decimal_);
    number = found ? *found : missing(cell, "a number");
  }

  void read(std::string_view cell, int64_t& number) const {
    std::optional<int64_t> found = read_whole(cell, decimal_);
    if (!found) found = read_whole(fmt::format("{}", missing(cell, "a whole number")), '.');
    if (!found) misuse("it is empty, and --missing is no whole number");
    number = *found;
  }

 private:
  double missing(std::string_view cell, std::string_view expected) const {
    if (!trimmed(cell).empty()) {
      misuse("it holds \"{:.60}\", expected {}{}", cell, expected,
             decimal_ == ',' ? ", in a file with decimal commas" : "");
    }
    if (!missing_)
      misuse("it is empty, expected {}; --missing nan or --missing 0 fills it", expected);
    return *missing_;
  }

  char decimal_;
  std::optional<double> missing_;
};

template <class T>
Tensor read_columns(const Sheet& sheet, const Columns& columns, const CellReader& reader) {
  Tensor tensor(dtype_of<T>, {std::ssize(sheet.rows()), std::ssize(columns)});
  auto value = tensor.values<T>().begin();
  for (const size_t row : sheet.rows()) {
    for (const size_t column : columns) {
      try {
        reader.read(sheet.cells().at(row, column), *value++);
      } catch (const Error& error) {
        throw error.within(sheet.place(row, column));
      }
    }
  }
  return tensor;
}

}  // namespace

Tensor shaped_for(const Tensor& values, const TensorInfo& input) {
  const int64_t rows = values.shape()[0], columns = values.shape()[1];
  if (!input.shape) return columns == 1 ? values.view({rows}) : values;
  Shape shape = *input.shape;
  if (shape.rank() == 0) return values.count() == 1 ? values.view({}) : values;
  // One free axis takes up what the fixed ones leave.
  shape[0] = 1;
  int64_t* free = std::find(shape.begin(), shape.end(), Shape::free);
  std::replace(shape.begin(), shape.end(), Shape::free, int64_t{1});
  if (free != shape.end() && shape.count() > 0) *free = columns / shape.count();
  if (shape.count() != columns) return values;
  shape[0] = rows;
  return values.view(shape);
}

std::vector<Tensor> read_table(std::string_view text, std::span<const TensorInfo> inputs,
                               const TextOptions& options) {
  const Expected expected = expected_for(inputs, options);
  const Sheet sheet(text, expected, options.header);
  if (sheet.rows().empty() && expected.names.empty()) misuse("it has no rows of numbers");
  const std::vector<Columns> chosen = choose_columns(sheet, inputs, expected, options);
  if (sheet.rows().empty()) misuse("it has no rows of data");

  Columns numeric;
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (inputs[index].dtype == DType::string) continue;
    numeric.insert(numeric.end(), chosen[index].begin(), chosen[index].end());
  }
  const CellReader reader(options.decimal ? *options.decimal : decimal_mark(sheet, numeric),
                          options.missing);
  std::vector<Tensor> tensors;
  for (size_t index = 0; index < inputs.size(); ++index) {
    const TensorInfo& input = inputs[index];
    const auto read = input.dtype == DType::string                  ? read_columns<std::string>
                      : is_float(input.dtype) || input.quantization ? read_columns<double>
                                                                    : read_columns<int64_t>;
    tensors.push_back(shaped_for(read(sheet, chosen[index], reader), input));
  }
  return tensors;
}

}  // namespace forerun::cli
