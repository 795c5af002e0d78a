// Files that appear whole or not at all.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>

#include "core/function_ref.h"

namespace forerun::io {

// Until `commit` the file has no name, so a failure or a signal leaves nothing behind, and what
// was at the path stays as it was. Failures are usage errors that name the path.
class OutputFile {
 public:
  explicit OutputFile(const std::filesystem::path& path);

  void write(std::span<const std::byte> bytes);
  void write(std::string_view text) { write(std::as_bytes(std::span(text))); }
  uint64_t size() const { return size_; }

  // Gives all that has been written to `take`, a piece at a time.
  void read_back(FunctionRef<void(std::span<const std::byte>)> take) const;

  // Puts the file in place. It keeps the permissions of one that it replaces.
  void commit();

 private:
  using File = std::unique_ptr<FILE, int (*)(FILE*)>;

  bool copy_to(const std::filesystem::path& path) const;
  void check(bool succeeded) const;

  std::filesystem::path target_;
  File file_{nullptr, std::fclose};
  uint64_t size_ = 0;
};

}  // namespace forerun::io
