// NumPy's .npy and .npz files.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <vector>

#include "forerun/export.h"
#include "forerun/model.h"
#include "forerun/tensor.h"

namespace forerun {

// Any byte order, axis order and header version is read, and gives a contiguous tensor. NumPy's
// `str` and `bytes` arrays give strings.
FORERUN_API Tensor load_npy(const std::filesystem::path& path);
FORERUN_API std::vector<NamedTensor> load_npz(const std::filesystem::path& path);
FORERUN_API Tensor load_npy(std::span<const std::byte> bytes);
FORERUN_API std::vector<NamedTensor> load_npz(std::span<const std::byte> bytes);

// A failure leaves an existing file as it was. In a .npz, a repeated name gets "_1", "_2".
// NumPy has no bfloat16, which is saved as float32.
FORERUN_API void save_npy(const std::filesystem::path& path, const Tensor& tensor);
FORERUN_API void save_npz(const std::filesystem::path& path,
                          const std::vector<NamedTensor>& tensors);

// Reads a .npy file a few rows at a time, however long it is.
class FORERUN_API NpyReader {
 public:
  explicit NpyReader(const std::filesystem::path& path);

  const Shape& shape() const;
  // `count` indices of the first axis.
  Tensor rows(int64_t first, int64_t count) const;

 private:
  struct File;
  std::shared_ptr<const File> file_;
};

// Writes a .npz file a few rows at a time, however long it gets. Only strings are kept in memory.
class FORERUN_API NpzWriter {
 public:
  explicit NpzWriter(const std::filesystem::path& path);

  // Joins each tensor, along its first axis, to those that earlier calls gave in its place.
  void append(const std::vector<NamedTensor>& tensors);
  // Puts the file in place. Until then, an existing one stays as it was.
  void finish();

 private:
  struct Spool;
  std::shared_ptr<Spool> spool_;
};

}  // namespace forerun
