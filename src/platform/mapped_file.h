// Files that are read through a memory map.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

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

// Lists the files that this thread maps while the log lives.
class FileLog {
 public:
  FileLog();
  ~FileLog();
  FileLog(const FileLog&) = delete;
  FileLog& operator=(const FileLog&) = delete;

  std::vector<std::string> paths;

 private:
  FileLog* outer_;
};

bool is_folder(const std::string& path);

// Opens the file that the model at `model_path`, a file or a folder, refers to as `name`. The name
// is untrusted: an absolute path, a `..` and a link that leaves the model's folder are refused.
std::shared_ptr<const MappedFile> open_side_file(const std::string& model_path,
                                                 const std::string& name);
// Whether the model's folder has something called `name`.
bool has_side_file(const std::string& model_path, const std::string& name);

}  // namespace forerun::io
