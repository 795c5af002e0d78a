#include "cli/batches.h"

#include <algorithm>

#include "core/fail.h"
#include "forerun/tensor/arithmetic.h"

namespace forerun::cli {
namespace {

using Kind = InputFile::Kind;

Shape with_rows(Shape shape, int64_t rows) {
  if (shape.rank() > 0) shape[0] = rows;
  return shape;
}

// The first extent, if the model fixes it, or else 0.
int64_t fixed_rows(const TensorInfo& input) {
  return input.shape && input.shape->rank() > 0 ? std::max<int64_t>((*input.shape)[0], 0) : 0;
}

// Whether the first axis of `input` counts what `file` is cut into.
bool has_batch_axis(const TensorInfo& input, const InputFile& file) {
  const int rank = input.shape ? input.shape->rank() : 0;
  return file.kind == Kind::picture ? rank == 4 : rank > (file.kind == Kind::sound ? 1 : 0);
}

bool can_join(std::span<const Tensor> first, std::span<const Tensor> second) {
  return std::ranges::equal(first, second, [](const Tensor& a, const Tensor& b) {
    return a.dtype() == b.dtype() && with_rows(a.shape(), 1) == with_rows(b.shape(), 1);
  });
}

}  // namespace

RowStream::RowStream(TensorInfo input, std::vector<InputFile> files, const PictureOptions& options)
    : input_(std::move(input)), files_(std::move(files)), options_(options) {
  for (InputFile& file : files_) {
    Shape shape{1};
    try {
      if (file.array.allocated()) {
        shape = file.array.shape();
      } else if (file.kind == Kind::array) {
        shape = NpyReader(file.path).shape();
      }
      if (shape.rank() == 0 && files_.size() > 1) {
        misuse("{}: it holds a scalar, which has no rows to batch", file.path);
      }
    } catch (const Error& error) {
      file = {.path = file.path, .problem = error.what()};
      shape = {1};
    }
    if (files_.size() == 1 && (shape.rank() == 0 || file.kind == Kind::unusable)) {
      scalar_ = file.read(input_, options_);
      return;
    }
    file_rows_.push_back(shape[0]);
    total_rows_ += shape[0];
  }
  // What is wrong with the options is said once, and not for each picture.
  if (std::ranges::count(files_, Kind::picture, &InputFile::kind) > 1) {
    picture_input(Tensor::zeros(DType::uint8, {1, 1}), input_, options_);
  }
  advance(0);
}

Tensor RowStream::read(int64_t count) {
  if (is_scalar()) return scalar_;
  if (file().array.allocated()) return file().array.batch(row_, count);
  if (file().kind != Kind::array) return file().read(input_, options_);
  if (!reader_) reader_.emplace(file().path);
  return reader_->rows(row_, count);
}

void RowStream::advance(int64_t count) {
  if (is_scalar()) return;
  row_ += count;
  for (; file_ + 1 < files_.size() && rows_left_in_file() == 0; ++file_, row_ = 0) reader_.reset();
}

RunOptions within_seconds(double seconds) {
  if (seconds == 0) return {};
  const std::chrono::nanoseconds span(static_cast<int64_t>(seconds * 1e9));
  return {.deadline = std::chrono::steady_clock::now() + span};
}

Batches::Batches(Model model, const std::vector<InputFile>& files, const PictureOptions& options,
                 int64_t size, Report report)
    : model_(std::move(model)), size_(size), report_(std::move(report)) {
  const std::vector<TensorInfo>& inputs = model_.inputs();
  std::vector<std::vector<InputFile>> by_input(inputs.size());
  for (const InputFile& file : files) by_input[input_index(inputs, file.name)].push_back(file);
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (by_input[index].empty()) misuse("the input \"{}\" is missing", inputs[index].name);
    const RowStream& stream = streams_.emplace_back(inputs[index], by_input[index], options);
    if (stream.is_scalar()) continue;
    if (leader().is_scalar()) leader_ = index;
    total_rows_ = leader().total_rows();
    if (stream.total_rows() != total_rows_) {
      misuse("\"{}\" is given {} rows and \"{}\" {}; batches need as many of each",
             inputs[leader_].name, total_rows_, inputs[index].name, stream.total_rows());
    }
  }
  if (total_rows_ == 0) misuse("the inputs have no rows to run in batches");

  // A model that fixes its batch size gets that size, whatever was asked for.
  const TensorInfo& input = leader().input();
  const auto item = std::ranges::find_if(by_input[leader_], [](const InputFile& file) {
    return file.is_one_row() || file.kind == Kind::records;
  });
  if (fixed_rows(input) > 0 &&
      (item == by_input[leader_].end() ? size_ > 0 : has_batch_axis(input, *item))) {
    size_ = fixed_rows(input);
  }
}

bool Batches::needs_several_runs() const {
  return total_rows_ > (size_ > 0 ? size_ : leader().rows_left_in_file());
}

void Batches::read_piece(int64_t room) {
  int64_t count = room;
  for (const RowStream& stream : streams_) {
    if (!stream.is_scalar()) count = std::min(count, stream.rows_left_in_file());
  }
  try {
    Piece piece;
    for (RowStream& stream : streams_) piece.inputs.push_back(stream.read(count));
    const InputFile& file = leader().file();
    piece.origins.add({file.path, file.is_one_row() ? std::nullopt : std::optional(leader().row())},
                      count);
    waiting_.push_back(std::move(piece));
  } catch (const Error& error) {
    if (!has_several_files()) throw;
    report_(error);
  }
  for (RowStream& stream : streams_) stream.advance(count);
  rows_read_ += count;
}

// The pieces of the next batch. One of another shape, such as a picture of another size, waits.
std::vector<Batches::Piece> Batches::gather() {
  std::vector<Piece> pieces;
  for (int64_t rows = 0; pieces.empty() || (rows < size_ && !pieces[0].alone);) {
    while (waiting_.empty() && rows_read_ < total_rows_) {
      read_piece(size_ > 0 ? size_ - rows : total_rows_);
    }
    if (waiting_.empty() || (rows > 0 && !can_join(pieces[0].inputs, waiting_[0].inputs))) break;
    rows += waiting_[0].origins.size();
    pieces.push_back(std::move(waiting_[0]));
    waiting_.pop_front();
  }
  return pieces;
}

Batch Batches::run(std::span<const Piece> pieces, double timeout) const {
  Batch batch;
  for (const Piece& piece : pieces) batch.origins.add(piece.origins);
  const int64_t count = batch.origins.size();
  const int64_t padded = size_ > 0 && fixed_rows(leader().input()) == size_ ? size_ : count;
  std::vector<NamedTensor> inputs;
  for (size_t index = 0; index < streams_.size(); ++index) {
    const std::string& name = streams_[index].input().name;
    Tensor joined = pieces[0].inputs[index];
    if (!streams_[index].is_scalar() && (pieces.size() > 1 || padded > count)) {
      joined = Tensor::zeros(joined.dtype(), with_rows(joined.shape(), padded));
      int64_t filled = 0;
      for (const Piece& piece : pieces) {
        const int64_t rows = piece.inputs[index].shape()[0];
        if (rows != piece.origins.size()) {
          throw UsageError(
              fmt::format("the input \"{}\" has no batch axis, so leave --batch out", name));
        }
        joined.batch(filled, rows).fill(piece.inputs[index]);
        filled += rows;
      }
    }
    inputs.push_back({name, joined});
  }
  for (auto [name, output] : model_.run(inputs, within_seconds(timeout))) {
    if (output.rank() == 0) output = output.view({1});
    if (padded != count && output.shape()[0] != padded) {
      misuse(
          "the model takes {} rows at a time and {} are left; the output \"{}\" has no batch axis "
          "to drop the filling from",
          padded, count, name);
    }
    batch.outputs.push_back({name, padded == count ? output : output.batch(0, count)});
  }
  return batch;
}

std::optional<Batch> Batches::run_next(double timeout) {
  for (std::vector<Piece> pieces; !(pieces = gather()).empty();) {
    try {
      return run(pieces, timeout);
    } catch (const Error& error) {
      const bool blames_input = error.kind() == Error::Kind::usage ||
                                error.kind() == Error::Kind::limit ||
                                error.kind() == Error::Kind::timed_out;
      if (!has_several_files() || !blames_input) throw;
      if (pieces.size() == 1) {
        report_(error.within(pieces[0].origins[0].path));
        continue;
      }
      for (Piece& piece : pieces) piece.alone = true;
      waiting_.insert(waiting_.begin(), pieces.begin(), pieces.end());
    }
  }
  return std::nullopt;
}

}  // namespace forerun::cli
