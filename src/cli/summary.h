// What `run` prints of the outputs.
#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "cli/batches.h"
#include "forerun/model.h"

namespace forerun::cli {

// Each output's type, shape, range and first values, over all batches.
class Summary {
 public:
  void add(const std::vector<NamedTensor>& outputs);
  void print() const;

 private:
  struct Output {
    TensorInfo info;
    std::vector<std::string> first_values;
    double least = std::numeric_limits<double>::infinity();
    double most = -std::numeric_limits<double>::infinity();
    double sum = 0;
    int64_t count = 0;
    int64_t nan_count = 0;
  };

  std::vector<Output> outputs_;
};

// The highest scores in each row of a model's first output.
class TopScores {
 public:
  // `labels_path` may be empty.
  TopScores(int count, const std::string& labels_path, const TensorInfo& output);

  void print(const Batch& batch);

 private:
  void print_row(std::span<const double> scores) const;

  size_t count_;
  std::string labels_path_;
  std::vector<std::string> labels_;
  Quantization quantization_;
  int64_t rows_printed_ = 0;
};

}  // namespace forerun::cli
