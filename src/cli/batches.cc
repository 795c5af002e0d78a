#include "cli/batches.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "forerun/error.h"

namespace forerun::cli {
namespace {

Shape with_rows(Shape shape, int64_t rows) {
  shape[0] = rows;
  return shape;
}

// The first extent, if the model fixes it.
std::optional<int64_t> fixed_rows(const TensorInfo& input) {
  const bool fixed = input.shape && input.shape->rank() > 0 && (*input.shape)[0] != Shape::free;
  return fixed ? std::optional((*input.shape)[0]) : std::nullopt;
}

}  // namespace

RowStream::RowStream(TensorInfo input, std::vector<InputFile> files, const PictureOptions& options)
    : input_(std::move(input)), files_(std::move(files)), options_(options) {
  for (const InputFile& file : files_) {
    const Shape shape = file.is_picture          ? Shape{1}
                        : file.array.allocated() ? file.array.shape()
                                                 : NpyReader(file.path).shape();
    if (shape.rank() == 0) {
      if (files_.size() > 1) refuse(file.path + ": it holds a scalar, which has no rows to batch");
      scalar_ = file.read(input_, options_);
      return;
    }
    file_rows_.push_back(shape[0]);
    total_rows_ += shape[0];
  }
}

Tensor RowStream::read_rows(int64_t count) {
  const InputFile& file = files_[file_];
  if (file.is_picture) return file.read(input_, options_);
  if (const Tensor& array = file.array; array.allocated()) {
    return array.view(with_rows(array.shape(), count), row_ * array.strides()[0]);
  }
  if (!reader_) reader_.emplace(file.path);
  return reader_->rows(row_, count);
}

Tensor RowStream::next(int64_t count, int64_t padded, std::vector<std::string>* origins) {
  if (is_scalar()) return scalar_;
  Tensor batch;
  for (int64_t filled = 0; filled < count;) {
    for (; row_ == file_rows_[file_]; ++file_, row_ = 0) reader_.reset();
    const InputFile& file = files_[file_];
    const int64_t taken = std::min(count - filled, file_rows_[file_] - row_);
    Tensor rows = read_rows(taken);
    for (int64_t row = row_; origins && row < row_ + taken; ++row) {
      origins->push_back(file.is_picture ? file.path : fmt::format("{}[{}]", file.path, row));
    }
    row_ += taken;
    if (taken == padded) return rows;

    if (rows.shape()[0] != taken) {
      refuse(fmt::format("the input \"{}\" has no batch axis, so leave --batch out", input_.name));
    }
    const Shape shape = with_rows(rows.shape(), padded);
    if (!batch.allocated()) batch = Tensor::zeros(rows.dtype(), shape);
    if (batch.dtype() != rows.dtype() || batch.shape() != shape) {
      refuse(fmt::format("{}: it gives {} {}, which does not fit in a batch of {} {}", file.path,
                         to_string(rows.dtype()), to_string(rows.shape()), to_string(batch.dtype()),
                         to_string(batch.shape())));
    }
    std::memcpy(batch.view(rows.shape(), filled * batch.strides()[0]).data(), rows.data(),
                rows.byte_count());
    filled += taken;
  }
  return batch;
}

Batches::Batches(Model model, const std::vector<InputFile>& files, const Arguments& arguments,
                 int64_t size)
    : model_(std::move(model)), size_(size) {
  const std::vector<TensorInfo>& inputs = model_.inputs();
  std::vector<std::vector<InputFile>> by_input(inputs.size());
  for (const InputFile& file : files) by_input[input_index(inputs, file.name)].push_back(file);
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (by_input[index].empty()) refuse("the input \"" + inputs[index].name + "\" is missing");
    streams_.emplace_back(inputs[index], std::move(by_input[index]), arguments.picture);
    const RowStream& stream = streams_.back();
    if (stream.is_scalar()) continue;
    if (streams_[leader_].is_scalar()) leader_ = index;
    total_rows_ = streams_[leader_].total_rows();
    if (stream.total_rows() != total_rows_) {
      refuse(fmt::format("\"{}\" is given {} rows and \"{}\" {}; batches need as many of each",
                         inputs[leader_].name, total_rows_, inputs[index].name,
                         stream.total_rows()));
    }
  }
  if (total_rows_ == 0) refuse("the inputs have no rows to run in batches");

  // A model that fixes its batch size gets that size, whatever was asked for.
  const TensorInfo& leader = inputs[leader_];
  const bool has_pictures = std::any_of(files.begin(), files.end(),
                                        [](const InputFile& file) { return file.is_picture; });
  if (const int64_t fixed = fixed_rows(leader).value_or(0);
      fixed > 0 && (has_pictures ? leader.shape->rank() == 4 : size_ > 0)) {
    size_ = fixed;
  }
}

int64_t Batches::next_size() {
  if (size_ > 0) return std::min(size_, total_rows_ - rows_done_);
  const std::vector<int64_t>& file_rows = streams_[leader_].file_rows();
  while (file_rows[files_done_] == 0) ++files_done_;
  return file_rows[files_done_++];
}

Batch Batches::run_next() {
  const int64_t count = next_size();
  const int64_t padded =
      fixed_rows(streams_[leader_].input()) == size_ && size_ > 0 ? size_ : count;
  Batch batch;
  std::vector<NamedTensor> inputs;
  for (RowStream& stream : streams_) {
    const bool leads = &stream == &streams_[leader_];
    inputs.push_back(
        {stream.input().name, stream.next(count, padded, leads ? &batch.origins : nullptr)});
  }
  for (auto [name, output] : model_.run(inputs)) {
    if (output.rank() == 0) output = output.view({1});
    if (padded != count) {
      if (output.shape()[0] != padded) {
        refuse(
            fmt::format("the model takes {} rows at a time and {} are left; the output \"{}\" "
                        "has no batch axis to drop the filling from",
                        padded, count, name));
      }
      output = output.view(with_rows(output.shape(), count), output.strides());
    }
    batch.outputs.push_back({name, output});
  }
  rows_done_ += count;
  return batch;
}

}  // namespace forerun::cli
