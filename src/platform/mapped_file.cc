#include "platform/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "core/fail.h"
#include "platform/system_error.h"

namespace forerun::io {
namespace {

namespace fs = std::filesystem;

struct Descriptor {
  int number;
  ~Descriptor() {
    if (number >= 0) close(number);
  }
};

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
  if (status.st_size == 0) return;

  const auto size = static_cast<size_t>(status.st_size);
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

bool is_folder(const std::string& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

}  // namespace forerun::io
