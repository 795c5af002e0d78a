// Reads attributes and arrays from an HDF5 file that lies in memory.
//
// libhdf5 is not used: it trusts the sizes in a file, takes milliseconds to start, and as systems
// ship it brings libraries for networking and cryptography along.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "forerun/tensor.h"
#include "io/hdf5/header.h"

namespace forerun::io {

// The bytes of a file, and what keeps them valid if that is not the importer's caller.
struct FileBytes {
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;
};

class Hdf5File;

// A group or a dataset. It must not outlive its file.
class Hdf5Object {
 public:
  bool is_group() const { return header_->is_group(); }
  // Whether a group has a member of that name, and the names of all its members.
  bool contains(const std::string& name) const;
  std::vector<std::string> members() const;
  // Throws if the path is missing or leads to another file.
  Hdf5Object open(const std::string& path) const;

  // An attribute that holds strings, or nothing where there is no such attribute.
  std::optional<std::vector<std::string>> strings(const std::string& name) const;
  // The first of them, or an empty string.
  std::string text(const std::string& name) const;
  // The names of the attributes that hold strings.
  std::vector<std::string> text_attributes() const;

  // A dataset's numbers in their own type, and in place if the file stores them so.
  Tensor array() const;

 private:
  friend class Hdf5File;
  Hdf5Object(const Hdf5File& file, std::string path, const hdf5::Header& header)
      : file_(&file), path_(std::move(path)), header_(&header) {}

  const Hdf5File* file_;
  std::string path_;
  const hdf5::Header* header_;
};

class Hdf5File {
 public:
  static bool recognizes(std::span<const std::byte> bytes);

  explicit Hdf5File(FileBytes content);
  Hdf5File(const Hdf5File&) = delete;
  Hdf5File& operator=(const Hdf5File&) = delete;

  Hdf5Object root() const { return {*this, "/", header_at(root_)}; }

 private:
  friend class Hdf5Object;

  const hdf5::Header& header_at(uint64_t address) const;
  // `soft_links` is how many more of them may be followed.
  const hdf5::Header& follow(const hdf5::Header& start, std::string_view path,
                             int& soft_links) const;

  std::shared_ptr<const void> owner_;
  hdf5::Image image_;
  uint64_t root_ = hdf5::no_address;
  mutable std::map<uint64_t, hdf5::Header> headers_;
};

}  // namespace forerun::io
