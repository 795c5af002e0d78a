// The results of one run, and what takes them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/function_ref.h"
#include "forerun/model.h"

namespace forerun::cli {

// Where a row of the inputs comes from.
struct Origin {
  std::string path;
  std::optional<int64_t> row;  // None where the row is the whole file.

  // "cat.jpg", or "images.npy[7]".
  std::string text() const { return row ? path + "[" + std::to_string(*row) + "]" : path; }
};

struct Row {
  Origin origin;
  std::vector<NamedTensor> outputs;
};

struct Batch {
  std::vector<NamedTensor> outputs;
  std::vector<Origin> origins;  // For each row of the inputs.

  // Whether each output has a row for each of them.
  bool has_rows() const;
  // Gives each row's outputs without their first axis. Where they have no rows, they are one.
  void for_each_row(FunctionRef<void(const Row&)> take) const;
};

// Prints or saves the batches of a command.
class Sink {
 public:
  virtual ~Sink() = default;
  virtual void add(const Batch& batch) = 0;
  virtual void finish() {}
};

}  // namespace forerun::cli
