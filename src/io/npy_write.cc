#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zip.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>

#include "core/fail.h"
#include "core/sizes.h"
#include "forerun/npy.h"
#include "io/npy_header.h"
#include "platform/system_error.h"

namespace forerun {
namespace {

namespace fs = std::filesystem;

using OpenFile = std::unique_ptr<FILE, int (*)(FILE*)>;

[[noreturn]] void cannot_write(const fs::path& path, std::string_view cause) {
  misuse("{}: cannot write it: {}", path.string(), cause);
}

// The file that saving to `path` replaces, by renaming another over it.
fs::path target_of(const fs::path& path) {
  std::error_code error;
  fs::path target = fs::weakly_canonical(path, error);
  if (error) cannot_write(path, error.message());
  if (fs::exists(target, error) && !fs::is_regular_file(target, error)) {
    cannot_write(path, "it is a folder or a device, expected a file");
  }
  return target;
}

// A new file in the folder of its target, so that both lie on one disk. It is deleted unless kept.
class DraftFile {
 public:
  explicit DraftFile(const fs::path& target)
      : target_(target), path_(fresh_name(target)), file_(fopen(path_.c_str(), "w+bxe"), fclose) {
    check(file_ != nullptr);
  }
  ~DraftFile() { hide(); }
  DraftFile(const DraftFile&) = delete;
  DraftFile& operator=(const DraftFile&) = delete;

  // Takes the file out of its folder, so that a process which is killed leaves nothing behind.
  void hide() const { unlink(path_.c_str()); }
  std::string hidden_path() const { return fmt::format("/proc/self/fd/{}", fileno(file_.get())); }

  // Makes the file a .npy of `shape`, of which `tensor` is the last rows.
  void append(const Tensor& tensor, const Shape& shape) {
    const std::string header = io::npy_header(tensor.dtype(), shape);
    const Tensor rows = tensor.contiguous();
    FILE* file = file_.get();
    check(fseek(file, 0, SEEK_SET) == 0 && fwrite(header.data(), header.size(), 1, file) == 1);
    check(fseek(file, 0, SEEK_END) == 0 &&
          fwrite(rows.data(), 1, rows.byte_count(), file) == rows.byte_count());
    check(fflush(file) == 0);
  }

  void replace_target() {
    if (struct stat old{}; stat(target_.c_str(), &old) == 0) chmod(path_.c_str(), old.st_mode);
    check(rename(path_.c_str(), target_.c_str()) == 0);
  }

 private:
  static std::string fresh_name(const fs::path& target) {
    static std::atomic<unsigned> counter;
    return target.parent_path() / fmt::format(".forerun-{}-{}.part", getpid(), counter++);
  }

  void check(bool succeeded) const {
    if (!succeeded) cannot_write(target_, io::last_system_error());
  }

  fs::path target_;
  std::string path_;
  OpenFile file_;
};

// A name as a zip member that no unzip program would take for a way out of its folder.
std::string harmless(std::string name) {
  std::replace(name.begin(), name.end(), '\0', '_');
  for (const char* way_up : {"../", "..\\"}) {
    for (size_t at = 0; (at = name.find(way_up, at)) != std::string::npos;)
      name.replace(at, 2, "__");
  }
  return name;
}

// A .npz that libzip writes to a temporary file and then renames.
class Archive {
 public:
  explicit Archive(const fs::path& target) : target_(target) {
    int code = 0;
    archive_.reset(zip_open(target.c_str(), ZIP_CREATE | ZIP_TRUNCATE, &code));
    if (archive_) return;
    zip_error_t error;
    zip_error_init_with_code(&error, code);
    const std::string cause = zip_error_strerror(&error);
    zip_error_fini(&error);
    cannot_write(target, cause);
  }

  // The memory must stay until `close`.
  void add(const std::string& name, std::string& header, const Tensor& contiguous) {
    const std::array<zip_buffer_fragment_t, 2> parts = {
        {{reinterpret_cast<uint8_t*>(header.data()), header.size()},
         {static_cast<uint8_t*>(contiguous.data()), contiguous.byte_count()}}};
    add(name, zip_source_buffer_fragment(archive_.get(), parts.data(), parts.size(), 0));
  }

  void add(const std::string& name, const DraftFile& file) {
    add(name, zip_source_file(archive_.get(), file.hidden_path().c_str(), 0, -1));
  }

  void close() {
    if (zip_get_num_entries(archive_.get(), 0) == 0) cannot_write(target_, "there are no arrays");
    check(zip_close(archive_.get()) == 0);
    [[maybe_unused]] const zip_t* freed = archive_.release();
  }

 private:
  void add(const std::string& name, zip_source_t* content) {
    check(content != nullptr);
    std::string member = harmless(name) + ".npy";
    for (int copy = 1; zip_name_locate(archive_.get(), member.c_str(), 0) >= 0; ++copy) {
      member = fmt::format("{}_{}.npy", harmless(name), copy);
    }
    const int64_t index = zip_file_add(archive_.get(), member.c_str(), content, ZIP_FL_ENC_GUESS);
    if (index < 0) zip_source_free(content);
    check(index >= 0 && zip_set_file_compression(archive_.get(), index, ZIP_CM_STORE, 0) == 0);
  }

  void check(bool succeeded) const {
    if (!succeeded) cannot_write(target_, zip_strerror(archive_.get()));
  }

  fs::path target_;
  std::unique_ptr<zip_t, void (*)(zip_t*)> archive_{nullptr, zip_discard};
};

// An array that grows on disk.
struct SpooledArray {
  std::string name;
  DType dtype;
  Shape shape;
  std::unique_ptr<DraftFile> file;

  void join(const Tensor& tensor) {
    const int rank = shape.rank();
    if (rank == 0 || tensor.rank() != rank || tensor.dtype() != dtype ||
        tensor.shape().slice(1, rank) != shape.slice(1, rank)) {
      misuse("\"{}\" is {} {} and then {} {}, which cannot be joined along a first axis", name,
             dtype, shape, tensor.dtype(), tensor.shape());
    }
    shape[0] = checked_add(shape[0], tensor.shape()[0]);
  }
};

}  // namespace

void save_npy(const fs::path& path, const Tensor& tensor) {
  DraftFile file(target_of(path));
  file.append(tensor, tensor.shape());
  file.replace_target();
}

void save_npz(const fs::path& path, const std::vector<NamedTensor>& tensors) {
  std::vector<std::string> headers(tensors.size());
  std::vector<Tensor> contents(tensors.size());
  Archive archive(target_of(path));
  for (size_t index = 0; index < tensors.size(); ++index) {
    const auto& [name, tensor] = tensors[index];
    headers[index] = io::npy_header(tensor.dtype(), tensor.shape());
    contents[index] = tensor.contiguous();
    archive.add(name, headers[index], contents[index]);
  }
  archive.close();
}

struct NpzWriter::Spool {
  fs::path target;
  std::vector<SpooledArray> arrays;
};

NpzWriter::NpzWriter(const fs::path& path) : spool_(std::make_shared<Spool>()) {
  spool_->target = target_of(path);
}

void NpzWriter::append(const std::vector<NamedTensor>& tensors) {
  std::vector<SpooledArray>& arrays = spool_->arrays;
  if (!arrays.empty() && arrays.size() != tensors.size()) {
    misuse("{} arrays cannot be appended to {}", tensors.size(), arrays.size());
  }
  for (size_t index = 0; index < tensors.size(); ++index) {
    const auto& [name, tensor] = tensors[index];
    if (index < arrays.size()) {
      arrays[index].join(tensor);
    } else {
      arrays.push_back(
          {name, tensor.dtype(), tensor.shape(), std::make_unique<DraftFile>(spool_->target)});
      arrays.back().file->hide();
    }
    arrays[index].file->append(tensor, arrays[index].shape);
  }
}

void NpzWriter::finish() {
  Archive archive(spool_->target);
  for (const SpooledArray& array : spool_->arrays) archive.add(array.name, *array.file);
  archive.close();
  spool_->arrays.clear();
}

}  // namespace forerun
