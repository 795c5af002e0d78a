#include "cli/outputs/classes.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "cli/inputs/text.h"
#include "cli/terminal.h"
#include "core/fail.h"
#include "forerun/quantization.h"
#include "platform/mapped_file.h"

namespace forerun::cli {
namespace {

Words read_labels(const std::string& path, const std::string& encoding) {
  const io::MappedFile file(path, Error::Kind::usage);
  try {
    Words labels = split_lines(decode_text(file.bytes(), encoding));
    for (std::string& label : labels) label = std::string(trimmed(label));
    return labels;
  } catch (const Error& error) {
    throw error.within(path);
  }
}

class HighestScores final : public Sink {
 public:
  HighestScores(const Classes& classes, bool names_rows)
      : classes_(classes), names_rows_(names_rows) {}

  void add(const Batch& batch) override {
    const Tensor scores = batch.outputs[classes_.output()].tensor.contiguous();
    if (scores.count() == 0) return;
    const bool has_rows =
        scores.rank() > 1 || (scores.rank() == 1 && scores.count() == batch.origins.size() &&
                              (names_rows_ || batch.origins.size() == 1));
    const int64_t rows = has_rows ? scores.shape()[0] : 1, width = scores.count() / rows;
    for (int64_t row = 0; row < rows; ++row, ++rows_printed_) {
      Table table("lrrl");
      for (const Score& score : classes_.highest(scores.view({width}, row * width))) {
        table.add(
            {"", fmt::format("{:.4f}", score.value), std::to_string(score.index), score.label});
      }
      if (names_rows_ && batch.origins.size() == rows) {
        fmt::print("{}\n", styled(printable(batch.origins[row].text()), Style::heading));
      } else if (rows > 1) {
        fmt::print("{}\n", styled(fmt::format("row {}", rows_printed_), Style::heading));
      }
      table.print();
    }
  }

 private:
  const Classes& classes_;
  bool names_rows_;
  int64_t rows_printed_ = 0;
};

}  // namespace

Classes::Classes(const std::vector<TensorInfo>& outputs, size_t top, const std::string& labels_path,
                 const std::string& encoding)
    : top_(top), labels_path_(labels_path) {
  auto found =
      std::ranges::find_if(outputs, [](const TensorInfo& info) { return !info.labels.empty(); });
  if (found == outputs.end()) {
    found = std::ranges::find_if(
        outputs, [](const TensorInfo& info) { return info.dtype != DType::string; });
  }
  if (found == outputs.end() && (top > 0 || !labels_path.empty())) {
    misuse("the model gives no scores, only text");
  }
  output_ = found - outputs.begin();
  if (found != outputs.end()) info_ = *found;
  labels_ = labels_path.empty() ? info_.labels : read_labels(labels_path, encoding);
  filled_labels_ = labels_;
  std::erase(filled_labels_, "");
}

const Words& Classes::labels(size_t count) const {
  static const Words none;
  for (const Words* labels : {&labels_, &filled_labels_}) {
    if (labels->size() == count || (labels->size() == 2 && count == 1)) return *labels;
  }
  if (labels_path_.empty()) return none;
  misuse("{}: it has {} labels, and the output \"{}\" has {} classes", labels_path_,
         filled_labels_.size(), info_.name, count);
}

std::vector<Score> Classes::highest(const Tensor& scores) const {
  const Tensor real = real_values(scores, info_);
  std::vector<double> values(real.values<double>().begin(), real.values<double>().end());
  const Words& names = labels(values.size());
  if (names.size() > values.size()) {
    if (values[0] < 0 || values[0] > 1) {
      misuse("two labels need a probability, and the output \"{}\" is {:.6g}: it lacks its sigmoid",
             info_.name, values[0]);
    }
    values.insert(values.begin(), 1 - values[0]);
  }
  std::vector<size_t> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  const size_t count = std::min(top_, order.size());
  const auto rank = [&](size_t index) {
    return std::pair(std::isnan(values[index]) ? HUGE_VAL : -values[index], index);
  };
  std::ranges::partial_sort(order, order.begin() + static_cast<ptrdiff_t>(count), {}, rank);
  std::vector<Score> best;
  for (const size_t index : std::span(order).first(count)) {
    best.push_back({index, values[index], names.empty() ? "" : names[index]});
  }
  return best;
}

std::unique_ptr<Sink> print_highest(const Classes& classes, bool names_rows) {
  return std::make_unique<HighestScores>(classes, names_rows);
}

}  // namespace forerun::cli
