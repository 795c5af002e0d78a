// Takes many files, or long ones, through a model a few rows at a time.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cli/input_files.h"
#include "cli/outputs/batch.h"
#include "forerun/model.h"
#include "forerun/npy.h"

namespace forerun::cli {

// The files for one input, as one sequence of rows. A picture, a sound and a file that cannot be
// used are one row each.
class RowStream {
 public:
  RowStream(TensorInfo input, std::vector<InputFile> files, const PictureOptions& options);

  const TensorInfo& input() const { return input_; }
  int64_t total_rows() const { return total_rows_; }
  size_t file_count() const { return files_.size(); }
  // A scalar has no rows, and goes whole into every batch.
  bool is_scalar() const { return scalar_.allocated(); }

  // Of the file that the next row comes from.
  const InputFile& file() const { return files_[file_]; }
  int64_t row() const { return row_; }
  int64_t rows_left_in_file() const { return file_rows_[file_] - row_; }

  // The next rows, which must lie in one file. Only `advance` moves on.
  Tensor read(int64_t count);
  void advance(int64_t count);

 private:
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

// The options of a run that starts now. With 0 seconds it has no deadline.
RunOptions within_seconds(double seconds);

class Batches {
 public:
  using Report = std::function<void(const Error&)>;

  // With a `size` of 0, each file is a batch. Where there are several files, what is wrong with one
  // goes to `report`, and its rows are left out.
  Batches(Model model, const std::vector<InputFile>& files, const PictureOptions& options,
          int64_t size, Report report);

  int64_t total_rows() const { return total_rows_; }
  int64_t rows_done() const { return rows_read_; }
  bool has_several_files() const { return leader().file_count() > 1; }
  bool needs_several_runs() const;

  // Gives none at the end. `timeout` is for `within_seconds`.
  std::optional<Batch> run_next(double timeout);

 private:
  // Rows that lie in one file for each input.
  struct Piece {
    std::vector<Tensor> inputs;
    Origins origins;
    bool alone = false;  // It was part of a batch that failed.
  };

  const RowStream& leader() const { return streams_[leader_]; }
  void read_piece(int64_t room);
  std::vector<Piece> gather();
  Batch run(std::span<const Piece> pieces, double timeout) const;

  Model model_;
  std::vector<RowStream> streams_;
  size_t leader_ = 0;  // The stream whose files name the rows.
  int64_t size_;
  Report report_;
  int64_t total_rows_ = 0;
  int64_t rows_read_ = 0;
  std::deque<Piece> waiting_;
};

}  // namespace forerun::cli
