// Files that are read through a memory map.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>

#include "forerun/error.h"
#include "platform/file_pages.h"

namespace forerun::io {

// The bytes of a regular file, valid while this lives. They start on a page.
class MappedFile {
 public:
  // Throws an error of `kind` that names the path and the cause.
  explicit MappedFile(const std::string& path, Error::Kind kind = Error::Kind::invalid_model);
  ~MappedFile();
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  std::span<const std::byte> bytes() const { return bytes_; }

  // Gives the pages read so far back to the system. They come in again when they are next read.
  void release_pages() const;

 private:
  std::span<const std::byte> bytes_;
  std::optional<FilePages> pages_;
};

bool is_folder(const std::string& path);

}  // namespace forerun::io
