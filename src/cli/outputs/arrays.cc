// Saves NumPy's files.
#include "cli/outputs/saving.h"
#include "forerun/npy.h"
#include "io/growing_array.h"

namespace forerun::cli {
namespace {

// A first batch is held back, as an only one need not go through a spool on the disk.
class Arrays : public Sink {
 public:
  void add(const Batch& batch) final {
    if (count_++ == 0) {
      first_ = arrays_of(batch);
      return;
    }
    try {
      if (!first_.empty()) append(std::exchange(first_, {}));
      append(arrays_of(batch));
    } catch (const Error& error) {
      if (batch.origins.empty()) throw;
      throw error.within(batch.origins[0].path);
    }
  }

  void finish() final { count_ == 1 ? write_whole(first_) : write_joined(); }

 private:
  virtual std::vector<NamedTensor> arrays_of(const Batch& batch) const { return batch.outputs; }
  virtual void append(const std::vector<NamedTensor>& arrays) = 0;
  virtual void write_whole(const std::vector<NamedTensor>& arrays) = 0;
  virtual void write_joined() = 0;

  std::vector<NamedTensor> first_;
  size_t count_ = 0;
};

class Npz final : public Arrays {
 public:
  explicit Npz(const Saving& saving) : saving_(saving), writer_(saving.path) {}

 private:
  // Rows from several files get a last array that names them.
  std::vector<NamedTensor> arrays_of(const Batch& batch) const override {
    std::vector<NamedTensor> arrays = batch.outputs;
    if (!saving_.several_files) return arrays;
    Words names;
    for (int64_t row = 0; row < batch.origins.size(); ++row)
      names.push_back(batch.origins[row].text());
    arrays.push_back({row_names_array, Tensor::of<std::string>({std::ssize(names)}, names)});
    return arrays;
  }

  void append(const std::vector<NamedTensor>& arrays) override { writer_.append(arrays); }
  void write_whole(const std::vector<NamedTensor>& arrays) override {
    save_npz(saving_.path, arrays);
  }
  void write_joined() override { writer_.finish(); }

  const Saving& saving_;
  NpzWriter writer_;
};

class Npy final : public Arrays {
 public:
  explicit Npy(const std::string& path) : path_(path), file_(path) {}

 private:
  void append(const std::vector<NamedTensor>& arrays) override {
    if (rows_) {
      rows_->append(arrays[0].tensor);
    } else {
      rows_.emplace(arrays[0].name, arrays[0].tensor, path_);
    }
  }

  void write_whole(const std::vector<NamedTensor>& arrays) override {
    save_npy(path_, arrays[0].tensor);
  }

  void write_joined() override {
    rows_->write_npy([&](std::span<const std::byte> piece) { file_.write(piece); });
    file_.commit();
  }

  std::string path_;
  io::OutputFile file_;
  std::optional<io::GrowingArray> rows_;
};

}  // namespace

std::unique_ptr<Sink> save_as_npz(const Saving& saving) { return std::make_unique<Npz>(saving); }

std::unique_ptr<Sink> save_as_npy(const Saving& saving) {
  return std::make_unique<Npy>(saving.path);
}

}  // namespace forerun::cli
