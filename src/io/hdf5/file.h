// Reads attributes and arrays from an HDF5 file that lies in memory.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "forerun/tensor.h"
#include "io/hdf5/classic.h"
#include "io/hdf5/library.h"

namespace forerun::io {

class Hdf5File;

// A group or a dataset. It must not outlive its file. What is not classic is left to libhdf5.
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
  Hdf5Object(const Hdf5File& file, std::string path, std::optional<ClassicObject> classic);

  const LibraryObject& library() const;

  const Hdf5File& file_;
  std::string path_;
  std::optional<ClassicObject> classic_;
  mutable std::optional<LibraryObject> library_;
};

class Hdf5File {
 public:
  static bool recognizes(std::span<const std::byte> bytes);

  explicit Hdf5File(FileBytes content) : content_(std::move(content)) {}

  Hdf5Object root() const;

 private:
  friend class Hdf5Object;

  FileBytes content_;
  mutable std::optional<LibraryFile> library_;  // Opened when an object first needs it.
};

}  // namespace forerun::io
