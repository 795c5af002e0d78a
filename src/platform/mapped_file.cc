#include "platform/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "core/budget.h"
#include "core/fail.h"
#include "platform/system_error.h"

namespace forerun::io {
namespace {

namespace fs = std::filesystem;

thread_local FileLog* current_log = nullptr;

struct Descriptor {
  int number;
  ~Descriptor() {
    if (number >= 0) close(number);
  }
};

fs::path folder_of(const std::string& model_path) {
  return is_folder(model_path) ? fs::path(model_path) : fs::path(model_path).parent_path();
}

// The path without links, or an empty one where nothing is there.
fs::path resolved(const fs::path& path) {
  std::error_code ignored;
  return fs::canonical(path.empty() ? "." : path, ignored);
}

bool lies_in(const fs::path& file, const fs::path& folder) {
  return !folder.empty() &&
         std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first ==
             folder.end();
}

bool stays_below(const std::string& name) {
  const fs::path path(name);
  return name.find('\0') == std::string::npos && !path.is_absolute() &&
         std::find(path.begin(), path.end(), "..") == path.end();
}

}  // namespace

MappedFile::MappedFile(const std::string& path, Error::Kind kind) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const Descriptor file{open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  struct stat status {};
  if (file.number < 0 || fstat(file.number, &status) != 0) {
    fail(kind, "{}: cannot open it: {}", path, last_system_error());
  }
  if (S_ISDIR(status.st_mode)) fail(kind, "{}: it is a folder, expected a file", path);
  if (!S_ISREG(status.st_mode)) fail(kind, "{}: it is a pipe or a device, expected a file", path);
  if (current_log != nullptr) current_log->paths.push_back(path);
  if (status.st_size == 0) return;

  const auto size = static_cast<size_t>(status.st_size);
  Budget::earn_for_file(size);
  const void* first = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number, 0);
  if (first == MAP_FAILED) fail(kind, "{}: cannot read it: {}", path, last_system_error());
  bytes_ = {static_cast<const std::byte*>(first), size};
  pages_.emplace(bytes_);
}

MappedFile::~MappedFile() {
  pages_.reset();
  if (!bytes_.empty()) munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
}

void MappedFile::release_pages() const {
  if (!bytes_.empty()) madvise(const_cast<std::byte*>(bytes_.data()), bytes_.size(), MADV_DONTNEED);
}

FileLog::FileLog() : outer_(std::exchange(current_log, this)) {}

FileLog::~FileLog() { current_log = outer_; }

bool is_folder(const std::string& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

std::shared_ptr<const MappedFile> open_side_file(const std::string& model_path,
                                                 const std::string& name) {
  if (model_path.empty()) {
    misuse("the model needs the file \"{}\", so it must be loaded from a path, not from bytes",
           name);
  }
  if (!stays_below(name)) invalid("the file \"{}\" lies outside the model's folder", name);

  const fs::path folder = folder_of(model_path);
  const fs::path file = resolved(folder / name);
  // In a download cache the model and its weights are both links into one other folder.
  if (!file.empty() && !lies_in(file, resolved(folder)) &&
      !lies_in(file, folder_of(resolved(model_path)))) {
    invalid("the file \"{}\" is a link that leads outside the model's folder", name);
  }
  return std::make_shared<const MappedFile>(folder / name);
}

bool has_side_file(const std::string& model_path, const std::string& name) {
  return !model_path.empty() && stays_below(name) &&
         !resolved(folder_of(model_path) / name).empty();
}

}  // namespace forerun::io
