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

// The origins of many rows, kept as runs so that a long array costs no more than a short one.
class Origins {
 public:
  // `count` rows of one file, from `first` on.
  void add(const Origin& first, int64_t count);
  void add(const Origins& others);

  int64_t size() const { return runs_.empty() ? 0 : runs_.back().end; }
  bool empty() const { return runs_.empty(); }
  Origin operator[](int64_t index) const;

 private:
  struct Run {
    Origin first;
    int64_t start;
    int64_t end;
  };

  std::vector<Run> runs_;
};

struct Row {
  Origin origin;
  std::vector<NamedTensor> outputs;
};

struct Batch {
  std::vector<NamedTensor> outputs;
  Origins origins;  // For each row of the inputs.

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
