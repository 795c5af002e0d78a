// Saves a table with a line for each row of the inputs.
#include <algorithm>

#include "cli/inputs/numerals.h"
#include "cli/outputs/saving.h"
#include "core/fail.h"
#include "io/value_text.h"
#include "platform/output_file.h"

namespace forerun::cli {
namespace {

// A spreadsheet takes some texts for formulas even in quotes, and none after an apostrophe.
void add_text(std::string& line, std::string_view text) {
  const size_t start = text.find_first_not_of(" \t\r\n");
  const bool looks_like_formula = start != std::string_view::npos &&
                                  std::string_view("=+-@").find(text[start]) != text.npos &&
                                  !read_real(text, '.');
  const bool quoted = text.find_first_of("\",;\t\r\n") != std::string_view::npos;
  if (quoted) line += '"';
  if (looks_like_formula) line += '\'';
  for (const char character : text) line.append(character == '"' ? 2 : 1, character);
  line += quoted ? "\"," : ",";
}

class Csv final : public Sink {
 public:
  explicit Csv(const Saving& saving) : saving_(saving), file_(saving.path) {}

  void add(const Batch& batch) override {
    batch.for_each_row([&](const Row& row) { add_row(row); });
  }

  void finish() override { file_.commit(); }

 private:
  void add_row(const Row& row) {
    const Classes& classes = saving_.classes;
    std::vector<Score> best;
    if (classes.top() > 0) best = classes.highest(row.outputs[classes.output()].tensor);
    std::vector<int64_t> widths;
    for (const NamedTensor& output : row.outputs) widths.push_back(output.tensor.count());
    if (file_.size() == 0) {
      widths_ = widths;
      write_header(row, best.size());
    }
    if (widths != widths_) {
      misuse("{}: its outputs have other sizes than the first row's; save a .json",
             row.origin.text());
    }

    std::string line;
    add_text(line, row.origin.text());
    for (const Score& score : best) {
      add_text(line, score.label.empty() ? std::to_string(score.index) : score.label);
      line += fmt::format("{},", static_cast<float>(score.value));
    }
    for (const NamedTensor& output : row.outputs) {
      const bool is_text = output.tensor.dtype() == DType::string;
      io::for_each_text(output.tensor, [&](std::string_view text) {
        if (is_text) return add_text(line, text);
        line.append(text) += ',';
      });
    }
    write_line(line);
  }

  void write_header(const Row& row, size_t ranks) {
    std::string line = "input,";
    for (size_t rank = 1; rank <= ranks; ++rank)
      line += fmt::format("top_{0},top_{0}_score,", rank);
    for (size_t index = 0; index < row.outputs.size(); ++index) {
      const std::string& name = row.outputs[index].name;
      const auto width = static_cast<size_t>(widths_[index]);
      const Words& labels = index == saving_.classes.output()
                                ? saving_.classes.labels(width)
                                : saving_.model.outputs()[index].labels;
      for (size_t column = 0; column < width; ++column) {
        const std::string part = labels.size() == width ? labels[column] : std::to_string(column);
        add_text(line, width == 1 ? name : name + "_" + part);
      }
    }
    write_line(line);
  }

  void write_line(std::string& line) {
    line.back() = '\n';
    file_.write(line);
  }

  const Saving& saving_;
  io::OutputFile file_;
  std::vector<int64_t> widths_;
};

}  // namespace

std::unique_ptr<Sink> save_as_csv(const Saving& saving) { return std::make_unique<Csv>(saving); }

}  // namespace forerun::cli
