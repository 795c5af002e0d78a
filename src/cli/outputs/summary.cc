#include "cli/outputs/summary.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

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

class Summary final : public Sink {
 public:
  void add(const Batch& batch) override;
  void finish() override;

 private:
  struct Output {
    TensorInfo info;
    std::vector<std::string> first_values;
    int64_t elements = 0;
    double least = HUGE_VAL;
    double most = -HUGE_VAL;
    double sum = 0;
    int64_t count = 0;
    int64_t nan_count = 0;
  };

  std::vector<Output> outputs_;
};

void Summary::add(const Batch& batch) {
  const std::vector<NamedTensor>& outputs = batch.outputs;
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
    output.elements += tensor.count();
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

void Summary::finish() {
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
    if (output.elements > std::ssize(output.first_values)) line += "  ...";
    fmt::print("{}\n", line);
  }
}

}  // namespace

std::unique_ptr<Sink> print_summary() { return std::make_unique<Summary>(); }

}  // namespace forerun::cli
