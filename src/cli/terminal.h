// Text for people to read: in tables, and in colour on a terminal.
#pragma once

#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

#include "forerun/tensor_info.h"
#include "forerun/text.h"

namespace forerun::cli {

enum class Style { plain, heading, good, bad };

// Plain unless `stream` is a terminal and NO_COLOR is not set.
std::string styled(const std::string& text, Style style, FILE* stream = stdout);

// A line on standard error. The message may hold any bytes.
void print_note(std::string_view message);
void print_fault(std::string_view message);

// A layer's name, for a table.
std::string short_name(const std::string& name);
// "float32 [?, 10]", with the scale and zero point if there are any.
std::string type_text(const TensorInfo& tensor);
// "25.6 M"
std::string count_text(double count);

class Table {
 public:
  // One letter for each column: `l` aligns it to the left and `r` to the right.
  explicit Table(std::string alignments) : alignments_(std::move(alignments)) {}

  // The cells may hold any bytes.
  void add(std::vector<std::string> cells, Style style = Style::plain);
  void print() const;

 private:
  struct Row {
    std::vector<std::string> cells;
    Style style;
  };

  std::string alignments_;
  std::vector<Row> rows_;
};

// A bar on standard error, where that is a terminal.
class ProgressBar {
 public:
  explicit ProgressBar(int64_t total);
  ~ProgressBar() { hide(); }
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  void show(int64_t done);
  // Clears the line for other text.
  void hide();

 private:
  int64_t total_;
  bool enabled_;
  int64_t shown_percent_ = -1;
};

}  // namespace forerun::cli
