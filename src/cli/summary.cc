#include "cli/summary.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <numeric>

#include "cli/terminal.h"

namespace forerun::cli {
namespace {

constexpr size_t most_values_shown = 12;

// Through `double`, a 64-bit integer would lose digits.
std::string element_text(const Tensor& flat, int64_t index) {
  const Tensor element = flat.view({}, index);
  const DType dtype = flat.dtype();
  if (dtype == DType::string) return '"' + printable(element.values<std::string>()[0]) + '"';
  if (dtype == DType::boolean) return element.values<bool>()[0] ? "true" : "false";
  if (dtype == DType::uint64) return std::to_string(element.values<uint64_t>()[0]);
  if (is_integer(dtype)) return std::to_string(element.cast(DType::int64).values<int64_t>()[0]);
  return fmt::format("{:.6g}", element.cast(DType::float64).values<double>()[0]);
}

std::vector<std::string> read_labels(const std::string& path) {
  std::ifstream file(path);
  std::vector<std::string> labels;
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with("\xef\xbb\xbf")) line.erase(0, 3);
    line.erase(line.find_last_not_of(" \t\r") + 1);
    if (line.find('\0') != std::string::npos) refuse(path + ": it is not UTF-8 text");
    labels.push_back(line);
  }
  if (!file.eof()) refuse(path + ": cannot read the labels from it");
  while (!labels.empty() && labels.back().empty()) labels.pop_back();
  return labels;
}

}  // namespace

void Summary::add(const std::vector<NamedTensor>& outputs) {
  for (size_t index = 0; index < outputs.size(); ++index) {
    const Tensor tensor = outputs[index].tensor.contiguous();
    if (index == outputs_.size()) {
      outputs_.push_back({{outputs[index].name, tensor.dtype(), tensor.shape()}});
    } else {
      Shape& shape = *outputs_[index].info.shape;
      shape[0] += tensor.shape()[0];
      for (int axis = 1; axis < std::min(shape.rank(), tensor.rank()); ++axis) {
        if (shape[axis] != tensor.shape()[axis]) shape[axis] = Shape::free;
      }
    }
    Output& output = outputs_[index];
    for (int64_t at = 0; at < tensor.count() && output.first_values.size() < most_values_shown;
         ++at) {
      output.first_values.push_back(element_text(tensor, at));
    }
    if (tensor.dtype() == DType::string) continue;
    const Tensor numbers = tensor.cast(DType::float64);
    for (const double value : numbers.values<double>()) {
      if (std::isnan(value)) {
        ++output.nan_count;
        continue;
      }
      output.least = std::min(output.least, value);
      output.most = std::max(output.most, value);
      output.sum += value;
      ++output.count;
    }
  }
}

void Summary::print() const {
  for (const Output& output : outputs_) {
    std::string line =
        styled(printable(output.info.name), Style::heading) + "  " + type_text(output.info);
    if (output.count > 1) {
      line += fmt::format("  min {:.6g}  mean {:.6g}  max {:.6g}", output.least,
                          output.sum / static_cast<double>(output.count), output.most);
    }
    if (output.nan_count > 0) line += styled(fmt::format("  {} NaN", output.nan_count), Style::bad);
    if (!output.first_values.empty()) line += "\n";
    for (const std::string& value : output.first_values) line += "  " + value;
    if (output.count + output.nan_count > std::ssize(output.first_values)) line += "  ...";
    fmt::print("{}\n", line);
  }
}

TopScores::TopScores(int count, const std::string& labels_path, const TensorInfo& output)
    : count_(count),
      labels_path_(labels_path),
      quantization_(output.quantization.value_or(Quantization{})) {
  if (!labels_path.empty()) labels_ = read_labels(labels_path);
}

void TopScores::print(const Batch& batch) {
  const auto& [name, output] = batch.outputs[0];
  const Tensor numbers = output.cast(DType::float64).contiguous();
  const int64_t rows = output.rank() > 1 ? output.shape()[0] : 1;
  if (output.count() == 0) return;
  const int64_t classes = output.count() / rows;
  if (!labels_path_.empty() && std::ssize(labels_) != classes) {
    refuse(fmt::format("{}: it has {} labels, and the output \"{}\" has {} classes", labels_path_,
                       labels_.size(), name, classes));
  }
  for (int64_t row = 0; row < rows; ++row, ++rows_printed_) {
    if (std::ssize(batch.origins) == rows) {
      fmt::print("{}\n", styled(printable(batch.origins[row]), Style::heading));
    } else if (rows > 1) {
      fmt::print("{}\n", styled(fmt::format("row {}", rows_printed_), Style::heading));
    }
    print_row(numbers.values<double>().subspan(row * classes, classes));
  }
}

void TopScores::print_row(std::span<const double> scores) const {
  std::vector<size_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  const auto rank = [&](size_t index) {
    return std::pair(std::isnan(scores[index]) ? HUGE_VAL : -scores[index], index);
  };
  const auto end = order.begin() + static_cast<ptrdiff_t>(std::min(count_, order.size()));
  std::partial_sort(order.begin(), end, order.end(),
                    [&](size_t a, size_t b) { return rank(a) < rank(b); });
  order.erase(end, order.end());

  Table table("lrrl");
  for (const size_t index : order) {
    const double score = quantization_.scale * (scores[index] - quantization_.zero_point);
    table.add({"", fmt::format("{:.4f}", score), std::to_string(index),
               labels_.empty() ? "" : labels_[index]});
  }
  table.print();
}

}  // namespace forerun::cli
