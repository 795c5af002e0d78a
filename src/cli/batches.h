// Takes many files, or long ones, through a model a few rows at a time.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/input_files.h"
#include "forerun/model.h"
#include "forerun/npy.h"

namespace forerun::cli {

// The files for one input, as one sequence of rows. A picture is one row.
class RowStream {
 public:
  RowStream(TensorInfo input, std::vector<InputFile> files, const PictureOptions& options);

  const TensorInfo& input() const { return input_; }
  // How many rows each file has. A scalar has none, and goes whole into every batch.
  const std::vector<int64_t>& file_rows() const { return file_rows_; }
  int64_t total_rows() const { return total_rows_; }
  bool is_scalar() const { return scalar_.allocated(); }

  // The next `count` rows, and then zeros up to `padded` rows. Adds where each row comes from to
  // `origins`, unless that is null.
  Tensor next(int64_t count, int64_t padded, std::vector<std::string>* origins);

 private:
  Tensor read_rows(int64_t count);

  TensorInfo input_;
  std::vector<InputFile> files_;
  PictureOptions options_;
  std::vector<int64_t> file_rows_;
  int64_t total_rows_ = 0;
  Tensor scalar_;
  size_t file_ = 0;
  int64_t row_ = 0;
  std::optional<NpyReader> reader_;  // Of `file_`, once that is open.
};

struct Batch {
  std::vector<NamedTensor> outputs;
  std::vector<std::string> origins;  // "cat.jpg", or "images.npy[7]", for each row of the inputs.
};

class Batches {
 public:
  // Without --batch, each file is a batch.
  Batches(Model model, const std::vector<InputFile>& files, const Arguments& arguments,
          int64_t size);

  int64_t total_rows() const { return total_rows_; }
  int64_t rows_done() const { return rows_done_; }
  Batch run_next();

 private:
  int64_t next_size();

  Model model_;
  std::vector<RowStream> streams_;
  size_t leader_ = 0;  // The stream whose files name the rows.
  int64_t size_;
  int64_t total_rows_ = 0;
  int64_t rows_done_ = 0;
  size_t files_done_ = 0;
};

}  // namespace forerun::cli
