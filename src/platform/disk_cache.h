// Results that are slow to make, kept in files for other processes.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace forerun {

// It is only a cache: nothing here throws, and an entry that is damaged or has another key is a
// miss. Any number of threads and processes may share a folder.
class DiskCache {
 public:
  // Makes the folder. If another user could write to it, the cache is empty and keeps nothing.
  DiskCache(const std::filesystem::path& folder, uint64_t most_bytes);

  // forerun/NAME in the user's folder of caches. Empty if there is none.
  static std::filesystem::path users_folder(std::string_view name);

  std::optional<std::string> find(std::string_view key) const;
  void keep(std::string_view key, std::string_view value) const;
  // Removes the entries that have gone unused the longest, until the rest fit.
  void trim() const;

 private:
  std::filesystem::path path_of(std::string_view key) const;

  std::filesystem::path folder_;
  uint64_t most_bytes_;
};

}  // namespace forerun
