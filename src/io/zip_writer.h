// Writes a zip archive of any size, whose members are not compressed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>

#include "core/function_ref.h"
#include "platform/output_file.h"

namespace forerun::io {

using ByteSink = FunctionRef<void(std::span<const std::byte>)>;

class ZipWriter {
 public:
  explicit ZipWriter(const std::filesystem::path& path) : file_(path) {}

  // `content` gives the member's bytes to a sink. It is called twice, first for the checksum.
  void add(const std::string& name, FunctionRef<void(ByteSink)> content);
  // Puts the archive in place.
  void commit();

 private:
  OutputFile file_;
  std::string directory_;
  uint64_t count_ = 0;
};

}  // namespace forerun::io
