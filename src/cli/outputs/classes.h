// A classifier's scores: their labels, and the highest of them.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "cli/arguments.h"
#include "cli/outputs/batch.h"

namespace forerun::cli {

struct Score {
  size_t index;
  double value;
  std::string label;
};

class Classes {
 public:
  // The scores are the first output that has labels, or else the first that holds numbers. Without
  // a `labels_path`, the labels are the model's own.
  Classes(const std::vector<TensorInfo>& outputs, size_t top, const std::string& labels_path,
          const std::string& encoding);

  size_t output() const { return output_; }
  size_t top() const { return top_; }

  // Empty, or one for each of `count` scores. One sigmoid score may have two.
  const Words& labels(size_t count) const;
  // The highest of one row's scores, as real numbers.
  std::vector<Score> highest(const Tensor& scores) const;

 private:
  size_t output_ = 0;
  TensorInfo info_;
  size_t top_;
  std::string labels_path_;
  Words labels_;
  Words filled_labels_;  // Without the file's blank lines.
};

// Prints the highest scores of each row, under its origin if `names_rows`.
std::unique_ptr<Sink> print_highest(const Classes& classes, bool names_rows);

}  // namespace forerun::cli
