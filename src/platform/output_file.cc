#include "platform/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <vector>

#include "core/fail.h"
#include "platform/system_error.h"

namespace forerun::io {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void cannot_write(const fs::path& path, std::string_view cause) {
  misuse("{}: cannot write it: {}", path.string(), cause);
}

// The file that saving to `path` replaces, by renaming another over it.
fs::path target_of(const fs::path& path) {
  std::error_code error;
  fs::path target = fs::weakly_canonical(fs::absolute(path, error), error);
  if (error) cannot_write(path, error.message());
  if (fs::exists(target, error) && !fs::is_regular_file(target, error)) {
    cannot_write(path, "it is a folder or a device, expected a file");
  }
  return target;
}

// A name in the folder of `target`, so that both lie on one disk. It goes when this does.
struct DraftName {
  explicit DraftName(const fs::path& target) {
    static std::atomic<unsigned> counter;
    path = target.parent_path() / fmt::format(".forerun-{}-{}.part", getpid(), counter++);
  }
  ~DraftName() { unlink(path.c_str()); }
  DraftName(const DraftName&) = delete;
  DraftName& operator=(const DraftName&) = delete;

  fs::path path;
};

}  // namespace

OutputFile::OutputFile(const fs::path& path) : target_(target_of(path)) {
  const int unnamed = open(target_.parent_path().c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0666);
  // NFS and FAT have no unnamed files, but one that has lost its name serves until the commit.
  file_.reset(unnamed >= 0 ? fdopen(unnamed, "w+b")
                           : std::fopen(DraftName(target_).path.c_str(), "w+bxe"));
  check(file_ != nullptr);
}

void OutputFile::write(std::span<const std::byte> bytes) {
  check(bytes.empty() || std::fwrite(bytes.data(), bytes.size(), 1, file_.get()) == 1);
  size_ += bytes.size();
}

void OutputFile::read_back(FunctionRef<void(std::span<const std::byte>)> take) const {
  check(std::fflush(file_.get()) == 0);
  std::vector<std::byte> piece(std::min<uint64_t>(size_, 1 << 20));
  for (uint64_t done = 0; done < size_;) {
    const ssize_t count =
        pread(fileno(file_.get()), piece.data(), piece.size(), static_cast<off_t>(done));
    check(count > 0);
    take(std::span(piece).first(count));
    done += count;
  }
}

bool OutputFile::copy_to(const fs::path& path) const {
  const File copy(std::fopen(path.c_str(), "wbxe"), std::fclose);
  if (!copy) return false;
  read_back([&](std::span<const std::byte> piece) {
    check(std::fwrite(piece.data(), piece.size(), 1, copy.get()) == 1);
  });
  return std::fflush(copy.get()) == 0;
}

void OutputFile::commit() {
  check(std::fflush(file_.get()) == 0);
  const DraftName draft(target_);
  const std::string self = fmt::format("/proc/self/fd/{}", fileno(file_.get()));
  check(linkat(AT_FDCWD, self.c_str(), AT_FDCWD, draft.path.c_str(), AT_SYMLINK_FOLLOW) == 0 ||
        copy_to(draft.path));
  if (struct stat old{}; stat(target_.c_str(), &old) == 0) chmod(draft.path.c_str(), old.st_mode);
  check(std::rename(draft.path.c_str(), target_.c_str()) == 0);
}

void OutputFile::check(bool succeeded) const {
  if (!succeeded) cannot_write(target_, last_system_error());
}

}  // namespace forerun::io
