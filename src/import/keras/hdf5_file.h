// Reads attributes and arrays from an HDF5 file that lies in memory.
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

namespace forerun::import::keras {

// The bytes of a file, and what keeps them valid if that is not the importer's caller.
struct FileBytes {
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;
};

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

class Hdf5File;

// A group or a dataset. It must not outlive its file.
class Hdf5Object {
 public:
  bool is_group() const;
  // Whether a group has a member of that name, and the names of all its members.
  bool contains(const std::string& name) const;
  std::vector<std::string> members() const;
  // Throws if the path is missing or leads to another file.
  Hdf5Object open(const std::string& path) const;

  // An attribute that holds strings, or nothing where there is no such attribute.
  std::optional<std::vector<std::string>> strings(const std::string& name) const;
  // The first of them, or an empty string.
  std::string text(const std::string& name) const;

  // A dataset's numbers as float32, in place if the file stores them so.
  Tensor floats() const;

 private:
  friend class Hdf5File;
  Hdf5Object(const Hdf5File& file, int64_t id, std::string path);

  // Gives `result` unless it is one of libhdf5's failures.
  int64_t check(int64_t result) const;
  void check_storage() const;

  const Hdf5File& file_;
  Hdf5Handle id_;
  std::string path_;
};

// Only one is open at a time in a process, and a second waits: libhdf5 has global state.
class Hdf5File {
 public:
  static bool recognizes(std::span<const std::byte> bytes);

  explicit Hdf5File(FileBytes content);
  ~Hdf5File();

  Hdf5Object root() const;

 private:
  friend class Hdf5Object;
  class LibraryLease;

  std::unique_ptr<LibraryLease> lease_;
  FileBytes content_;
  Hdf5Handle link_access_;
  Hdf5Handle file_;
};

}  // namespace forerun::import::keras
