// An entry is its key, its value and a digest of both, in a file that is named for the key's
// digest.
#include "platform/disk_cache.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <vector>

#include "core/fail.h"
#include "platform/output_file.h"

namespace forerun {
namespace {

namespace fs = std::filesystem;

constexpr size_t digest_size = 16;

std::string digest(std::string_view text) {
  return fmt::format("{:016x}", std::hash<std::string_view>()(text));
}

bool is_private(const fs::path& folder) {
  struct stat status {};
  return stat(folder.c_str(), &status) == 0 && status.st_uid == geteuid() &&
         (status.st_mode & (S_IRWXG | S_IRWXO)) == 0;
}

}  // namespace

DiskCache::DiskCache(const fs::path& folder, uint64_t most_bytes) : most_bytes_(most_bytes) {
  std::error_code ignored;
  fs::create_directories(folder.parent_path(), ignored);
  mkdir(folder.c_str(), S_IRWXU);
  if (is_private(folder)) folder_ = folder;
}

fs::path DiskCache::users_folder(std::string_view name) {
  const auto variable = [](const char* key) {
    const char* value = secure_getenv(key);
    return fs::path(value != nullptr ? value : "");
  };
  fs::path caches = variable("XDG_CACHE_HOME");
  if (caches.empty()) caches = variable("HOME") / ".cache";
  return caches.is_absolute() ? caches / "forerun" / name : fs::path();
}

fs::path DiskCache::path_of(std::string_view key) const { return folder_ / digest(key); }

std::optional<std::string> DiskCache::find(std::string_view key) const {
  if (folder_.empty()) return {};
  const fs::path path = path_of(key);
  std::error_code error;
  const uint64_t size = fs::file_size(path, error);
  if (error || size < key.size() + 1 + digest_size || size > most_bytes_) return {};
  std::string entry(size, '\0');
  std::ifstream(path, std::ios::binary).read(entry.data(), std::ssize(entry));
  const std::string_view body(entry.data(), size - digest_size);
  if (!entry.ends_with(digest(body)) || !body.starts_with(key) || body[key.size()] != '\0')
    return {};
  fs::last_write_time(path, fs::file_time_type::clock::now(), error);
  return std::string(body.substr(key.size() + 1));
}

void DiskCache::keep(std::string_view key, std::string_view value) const {
  if (folder_.empty()) return;
  const std::string body = std::string(key) + '\0' + std::string(value);
  try {
    io::OutputFile file(path_of(key));
    file.write(body + digest(body));
    file.commit();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a full disk only costs time.
  }
}

void DiskCache::trim() const {
  std::error_code error;
  std::vector<std::pair<fs::file_time_type, fs::path>> entries;
  for (fs::directory_iterator at(folder_, error); at != fs::directory_iterator();
       at.increment(error)) {
    entries.emplace_back(at->last_write_time(error), at->path());
  }
  std::ranges::sort(entries, std::greater());
  uint64_t bytes = 0;
  for (const auto& [used, path] : entries) {
    const uint64_t size = fs::file_size(path, error);
    if (!error) bytes += size;
    if (bytes > most_bytes_) fs::remove(path, error);
  }
}

}  // namespace forerun
