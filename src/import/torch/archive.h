// The zip archives that PyTorch writes, whose members all lie in one folder of any name.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>

#include "io/zip_reader.h"

namespace forerun::import::torch {

class Archive {
 public:
  // Without an owner, the bytes must outlive the archive and all that is read from it.
  explicit Archive(const io::ZipMember& file);
  // An archive with bytes of its own, for a model that is read again after the load.
  static std::shared_ptr<Archive> copy_of(std::span<const std::byte> bytes);

  size_t byte_count() const { return file_.bytes.size(); }
  bool contains(const std::string& name) const { return zip_.contains(folder_ + name); }
  // The names, without that of the top folder.
  std::vector<std::string> names() const;
  // Each member is unpacked and checked once.
  const io::ZipMember& read(const std::string& name);
  std::string_view text(const std::string& name);

 private:
  io::ZipMember file_;
  io::ZipReader zip_;
  std::string folder_;
  std::map<std::string, io::ZipMember> members_;
};

}  // namespace forerun::import::torch
