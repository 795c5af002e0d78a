// Reads any HDF5 file through libhdf5, which is kept from reaching other files.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "forerun/tensor.h"

namespace forerun::io {

// The bytes of a file, and what keeps them valid if that is not the importer's caller.
struct FileBytes {
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;
};

// The float32 array at `offset`. `path` names it in an error.
Tensor floats_in_place(const FileBytes& file, const Shape& shape, uint64_t offset,
                       const std::string& path);

// One of libhdf5's identifiers, which is released with this.
class Hdf5Handle {
 public:
  explicit Hdf5Handle(int64_t id) : id_(id) {}
  Hdf5Handle(Hdf5Handle&& other) noexcept : id_(std::exchange(other.id_, -1)) {}
  ~Hdf5Handle();

  operator int64_t() const { return id_; }  // NOLINT(google-explicit-constructor)

 private:
  int64_t id_;
};

// Only one is open at a time in a process, and a second waits: libhdf5 has global state.
class LibraryFile {
 public:
  explicit LibraryFile(FileBytes content);
  ~LibraryFile();

 private:
  friend class LibraryObject;
  class Lease;

  std::unique_ptr<Lease> lease_;
  FileBytes content_;
  Hdf5Handle link_access_;
  Hdf5Handle file_;
};

// See `Hdf5Object`.
class LibraryObject {
 public:
  LibraryObject(const LibraryFile& file, std::string path);

  bool is_group() const;
  bool contains(const std::string& name) const;
  std::vector<std::string> members() const;
  std::optional<std::vector<std::string>> strings(const std::string& name) const;
  Tensor floats() const;

 private:
  // Gives `result` unless it is one of libhdf5's failures.
  int64_t check(int64_t result) const;
  void check_storage() const;

  const LibraryFile& file_;
  std::string path_;
  Hdf5Handle id_;
};

}  // namespace forerun::io
